watch("value", () => {
  const detail = JSON.parse(JSON.stringify(props.value));
  document.dispatchEvent(new CustomEvent("graftlab:comparison", { detail }));
});

watch("value", () => {
  const detail = JSON.parse(props.value || "{}");
  document.dispatchEvent(new CustomEvent("graftlab:update", { detail }));
});

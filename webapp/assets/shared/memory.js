// A browser may refuse storage. The pages then work without it.
export function memory(name, storage = "localStorage") {
  const attempt = (use) => {
    try {
      return use(window[storage], `graftlab-${name}`);
    } catch {
      return null;
    }
  };
  return {
    get: () => attempt((store, key) => JSON.parse(store.getItem(key))),
    set: (value) => attempt((store, key) => store.setItem(key, JSON.stringify(value))),
    clear: () => attempt((store, key) => store.removeItem(key)),
    // Calls back when another tab of the browser changes it.
    watch: (changed) => addEventListener("storage", ({ key }) => [null, `graftlab-${name}`].includes(key) && changed()),
  };
}

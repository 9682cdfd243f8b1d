// Numbers as the pages write them.
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
export const points = (value) => value?.toFixed(1) ?? "–";

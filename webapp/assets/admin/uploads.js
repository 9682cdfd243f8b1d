// What a form sends of its files and lists. The files travel inside the call.
const MAX_MB = 45;

export const linesOf = (input) => input.value.split("\n").map((line) => line.trim()).filter(Boolean);

// A list of uploads for each input. One that is hidden gives none, so nothing unseen is ever sent.
export function uploads(...inputs) {
  const chosen = inputs.map((input) => (input.closest("[hidden]") ? [] : [...input.files]));
  if (chosen.flat().reduce((sum, { size }) => sum + size, 0) > MAX_MB * 2 ** 20) {
    throw new Error(`The files are over ${MAX_MB} MB together. Use fewer items, or the command line.`);
  }
  return Promise.all(chosen.map((files) => Promise.all(files.map(upload))));
}

const upload = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: String(reader.result).split(",")[1] ?? "" });
    // A browser refuses a file that has changed since it was chosen.
    reader.onerror = () => reject(new Error(`${file.name} has changed or cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });

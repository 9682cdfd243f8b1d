// The page that an invite link opens. Its token follows the # in the address.
import { mount } from "./main.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => document.body.classList.toggle("dark", dark.matches);
dark.addEventListener("change", followTheme);
followTheme();

addEventListener("hashchange", () => location.reload());
mount(document.getElementById("annotate"), { invited: true });

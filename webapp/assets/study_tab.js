// Runs inside Gradio. The page itself is a module, which an invite link loads without Gradio.
const root = element.querySelector("#annotate, #admin");
import(new URL(`page/${root.id}.js`, location.href)).then((page) => page.mount(root));

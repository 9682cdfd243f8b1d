// Raters' links. The server keeps only their hashes, so the tab that made one remembers it, and
// shows it for as long as the server says that it works.
import { linkTo } from "../shared/calls.js";
import { copyField, h } from "../shared/dom.js";
import { memory } from "../shared/memory.js";
import { live } from "./live.js";
import { about, copyButton, hint, section } from "./widgets.js";

const kept = memory("admin-links", "sessionStorage");
let tokens = kept.get() ?? [];

export const rememberLinks = (made) => kept.set((tokens = [...tokens, ...made]));
export const forgetLinks = () => kept.set((tokens = []));

export function linksRegion(admin, study) {
  const nameOf = ({ label, known_as }) => (label === null ? "Anyone" : label === known_as ? label : `${known_as} (${label})`);
  const line = (link) => {
    const [who, href] = [nameOf(link), linkTo(link.token)];
    const tryIt = h("a", { href, target: "_blank" }, "Open");
    return h("div.row.invite", h("strong", who), copyField(href, `Link for ${who}`), about(who, copyButton("Copy", href)), about(who, tryIt));
  };
  const card = (links) =>
    section(
      "Links to send",
      h("p.warning", "Copy these now. The server does not keep them, so they are gone once you close or lock this tab."),
      links.map(line),
      links.length > 1 &&
        h("div.row", copyButton("Copy all", links.map((link) => `${nameOf(link)}\t${linkTo(link.token)}`).join("\n"))),
      hint("They use this page's address, which raters must be able to reach."),
    );
  function draw(links) {
    if (tokens.length > drawnFor) setTimeout(() => region.scrollIntoView({ block: "nearest" }));
    drawnFor = tokens.length;
    return links.length > 0 && card(links);
  }
  let drawnFor = tokens.length;
  const load = () => (tokens.length ? admin.read("links", { name: study.name, tokens }) : []);
  const region = live(load, draw, () => tokens.length);
  return region;
}

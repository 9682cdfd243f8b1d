// The items that need a look: held back, flagged or disputed. Each opens with its outputs and ratings.
import { field, h } from "../shared/dom.js";
import { percent, plural, points } from "../shared/format.js";
import { itemLink, showItem } from "./item.js";
import { about, badge, explainedTable, folded, hint, section, table } from "./widgets.js";

const DISPUTE_COLUMNS = {
  Item: "",
  Prompt: "",
  Ratings: "",
  "Choices differ": "How often two raters of one pair chose differently.",
  "Score range": "An output's highest total minus its lowest, as a percentage of the rubric's range.",
};

export function itemsPart(admin, study) {
  const link = (item) => itemLink(admin, study, item);

  function heldRow({ item, words, text }) {
    const decide = (label, action, effect) =>
      admin.button(".link", label, async () => {
        if (await admin.confirm(`${label} the held pairs of ${item}?`, effect, label)) await study.ask(action, { item_key: item });
      });
    const actions = study.status.state !== "unblinded" && [
      decide("Release", "release", `Raters will see “${words}”, and may guess which system wrote it.`),
      decide("Drop", "drop", "Nobody will rate them, and the report will count them as dropped."),
    ];
    return [link(item), h("span.worry", words), h("div.text.clipped", text), h("div.actions", actions && actions.map((one) => about(item, one)))];
  }

  const remarkRow = ({ item, rater, flagged, state, comment }) => [
    link(item),
    rater,
    [flagged && badge("flagged", "excluded"), state === "skipped" && badge("skipped")],
    h("div.text", comment),
  ];
  const disputeRow = (dispute) => [
    link(dispute.item),
    h("div.text.clipped", dispute.prompt),
    dispute.ratings,
    percent(dispute.choice_disagreement),
    points(dispute.score_range),
  ];

  const draw = ({ held, remarks, disputes }) => [
    held.length > 0 &&
      section(
        `${plural(study.status.pairs_held, "pair")} held back`,
        hint("These outputs may give their system away. No rater sees their pairs unless you release them."),
        table(["Item", "Words", "Output", "Actions"], held.map(heldRow), ".cards"),
      ),
    remarks.length > 0 && section("Flags and comments", table(["Item", "Rater", "Marked", "Comment"], remarks.map(remarkRow), ".cards")),
    disputes.length > 0 && section("Most disputed items", explainedTable(DISPUTE_COLUMNS, disputes.map(disputeRow))),
    !(held.length || remarks.length || disputes.length) && h("section.card", h("p", "No item is held back, flagged or disputed.")),
  ];

  const id = h("input", { required: true });
  const byId = admin.form("", "Open item", () => showItem(admin, study, id.value.trim()), h("div.fields", field("Its id", id)));
  return [study.region("overview", draw), folded("Any other item", byId)];
}

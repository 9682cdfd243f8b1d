import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "module", globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      // A missing declaration must not fall back on these, which every window has.
      "no-restricted-globals": ["error", "event", "find", "length", "name", "open", "status", "stop"],
      // Users' and models' text stays text: shared/dom.js makes every element.
      "no-restricted-properties": [
        "error",
        ...["createElement", "createElementNS", "innerHTML", "outerHTML", "insertAdjacentHTML"].map(
          (property) => ({ property, message: "Build elements with h() from shared/dom.js." }),
        ),
      ],
    },
  },
  { files: ["webapp/assets/shared/dom.js"], rules: { "no-restricted-properties": "off" } },
];

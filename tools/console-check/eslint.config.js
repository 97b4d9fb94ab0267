// Paths are relative to the repository's root, where `npm run lint` runs ESLint.

import js from "@eslint/js";
import globals from "globals";

const MARKUP = "/^(innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|createContextualFragment|srcdoc|DOMParser)$/";

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-implied-eval": "error",
    },
  },
  {
    files: ["crates/vltava-http/console/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-console": "error",
      "no-restricted-properties": ["error", { object: "document", property: "write" }],
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=${MARKUP}]`, message: "Data must stay text. Make elements with dom.js." },
      ],
    },
  },
  {
    // Some of the tests' functions run in the browser.
    files: ["tools/console-check/**/*.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];

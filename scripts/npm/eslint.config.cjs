const markup = "Names are a target's own text; use textContent.";

module.exports = [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { sourceType: "script", globals: require("globals").browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({
          property,
          message: markup,
        })),
      ],
    },
  },
];

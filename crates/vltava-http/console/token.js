// Asks for the bearer token.

import { hasToken, setToken } from "./api.js";
import { byId, update } from "./dom.js";

const form = byId("sign-in", HTMLFormElement);
const field = byId("token", HTMLInputElement);
const forget = byId("forget", HTMLButtonElement);

forget.hidden = !hasToken();
forget.addEventListener("click", () => {
  setToken(null);
  location.reload();
});

/** Shows the form in place of the pages, until a token has been given. @returns {Promise<void>} */
export function askForToken() {
  update(byId("refusal", HTMLElement), hasToken() && "The application refused that token.");
  setToken(null);
  show(true);
  field.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      setToken(field.value.trim());
      form.reset();
      show(false);
      resolve();
    };
  });
}

/** @param {boolean} isAsking */
function show(isAsking) {
  form.hidden = !isAsking;
  forget.hidden = isAsking;
  byId("pages", HTMLElement).hidden = isAsking;
}

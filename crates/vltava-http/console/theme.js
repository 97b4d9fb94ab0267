// The choice of light or dark. Without one, the system's holds.

import { byId } from "./dom.js";

const KEY = "vltava.theme";

export function offerThemes() {
  const choice = byId("theme", HTMLSelectElement);
  const apply = () => (document.documentElement.dataset.theme = choice.value);
  choice.addEventListener("change", apply);
  try {
    choice.value = localStorage.getItem(KEY) ?? "auto";
    choice.addEventListener("change", () => localStorage.setItem(KEY, choice.value));
  } catch {
    // In a browser that allows no storage, a choice lasts until the next reload.
  }
  apply();
}

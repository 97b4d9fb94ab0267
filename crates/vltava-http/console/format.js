// Numbers, times and names as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/** As in "1 task" and "2 tasks". @param {number} value @param {string} one @param {string} [many] */
export function counted(value, one, many = `${one}s`) {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** At most three digits, as in 12.3K. Only nothing is 0. @param {number} value */
export function short(value) {
  if (value > 0 && value < 0.1) return "<0.1";
  return SHORT.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
}

/** @param {number | null} perSecond */
export function rate(perSecond) {
  return perSecond === null ? "–" : `${short(perSecond)}/s`;
}

/** Only none is 0%, and only all is 100%. @param {number} part From 0 to 1. */
export function percent(part) {
  if (part > 0 && part < 0.01) return "<1%";
  return `${part < 1 ? Math.min(99, Math.round(part * 100)) : 100}%`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, value)) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (Math.round(ms) < 1000) return `${Math.round(ms)} ms`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  /** @param {number} rest @param {string} unit */
  const and = (rest, unit) => (rest > 0 ? ` ${rest} ${unit}` : "");
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min${and(seconds % 60, "s")}`;
  if (hours < 48) return `${hours} h${and(minutes % 60, "min")}`;
  return `${count(hours / 24)} days`;
}

/** @param {number} value @param {number} [width] */
function padded(value, width = 2) {
  return String(value).padStart(width, "0");
}

/** The local time of day. @param {number} ms */
export function clock(ms) {
  const date = new Date(ms);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map((it) => padded(it)).join(":");
}

/** A local time, with its date unless that is today. A number that is no date stays a number. @param {number} ms */
export function time(ms) {
  const date = new Date(ms);
  if (ms < 0 || Number.isNaN(date.getTime())) return String(ms);
  const day = `${date.getFullYear()}-${padded(date.getMonth() + 1)}-${padded(date.getDate())} `;
  const fraction = date.getMilliseconds() > 0 ? `.${padded(date.getMilliseconds(), 3)}` : "";
  return `${date.toDateString() === new Date().toDateString() ? "" : day}${clock(ms)}${fraction}`;
}

/** A label such as `no_row` as words. @param {string} label */
export function words(label) {
  return label.replaceAll("_", " ");
}

/** Text as a sentence, with a capital and a full stop. @param {string} text */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;
}

/** @param {string} name */
export function quoted(name) {
  return `“${name}”`;
}

/** The first few of some names, and how many more there are. @param {string[]} names */
export function some(names) {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}

/** Escapes the characters that cannot be seen, or that reorder the text around them. @param {string} text */
export function visible(text) {
  const hidden = /[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu;
  return text.replace(hidden, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

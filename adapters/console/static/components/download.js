// A button that fetches some text and saves it as a file.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { announce } from "./notices.js";

const KEEP_URL_MS = 60_000;

/** `produce` gives the text. `onProblem` is for a dialog, behind which a notice could not be read. */
export function downloadButton(label, file, produce, onProblem = (text) => announce(text, { isProblem: true })) {
  async function onclick({ currentTarget: button }) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      save(file, await produce());
    } catch (error) {
      onProblem(`Not downloaded. ${sentence(error.message)}`);
    }
    button.ariaDisabled = null;
  }
  return h("button", { type: "button", key: label, onclick }, label);
}

function save(file, text) {
  const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_URL_MS);
}

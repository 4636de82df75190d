// A button that fetches a file from the engine and saves it.

import { getFile } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { announce } from "./notices.js";

const KEEP_URL_MS = 60_000;

const announceProblem = (text) => announce(text, { isProblem: true });

/** `onProblem` is for a dialog, behind which a notice could not be read. */
export function downloadButton(label, { file, path, params, onProblem = announceProblem }) {
  async function onclick({ currentTarget: button }) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      save(file, await getFile(path, params));
    } catch (error) {
      onProblem(`Not downloaded. ${sentence(error.message)}`);
    }
    button.ariaDisabled = null;
  }
  return h("button", { type: "button", key: label, onclick }, label);
}

function save(file, content) {
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_URL_MS);
}

// Signing in with a token.

import { h } from "../dom.js";
import { store } from "../store.js";

export function signInView(signIn) {
  function onsubmit(event) {
    event.preventDefault();
    signIn(new FormData(event.target).get("token").trim());
  }
  const input = { type: "password", name: "token", required: true, autofocus: true, autocomplete: "off" };
  document.title = "Sign in · Latchlog";
  return h(
    "main.sign-in",
    h(
      "form.panel",
      { onsubmit },
      h("h1.brand", h("img", { src: "console/logo.svg", alt: "" }), "Latchlog"),
      h("p.muted", "Run ", h("code", "latchlog console"), " to open this page signed in, or paste a token."),
      h("label", h("span", "Token"), h("input", { ...input, pattern: "\\s*[!-~]+\\s*", placeholder: "llt_…" })),
      store.signInError && h("p.problem", { role: "alert" }, store.signInError),
      h("button.primary", "Sign in"),
    ),
  );
}

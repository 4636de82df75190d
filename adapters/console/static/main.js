// Signs in, then keeps the page fresh for as long as the token holds.

import { get, post } from "./api.js";
import { closeDialog } from "./components/dialog.js";
import { listenForKeys } from "./components/shortcuts.js";
import { shell } from "./components/shell.js";
import { render } from "./dom.js";
import { sentence } from "./format.js";
import { keepFresh, refreshNow } from "./live.js";
import { borrowToken, forgetToken, keepToken, token } from "./session.js";
import { drawWith, store, update } from "./store.js";
import { signInView } from "./views/sign-in.js";

const RETRY_MS = 1_000;
const root = document.getElementById("app");
const codeInUrl = () => /^#code=([\w-]+)$/.exec(location.hash)?.[1];
let drawnPath;

function draw() {
  render(root, store.me ? shell() : signInView(signIn));
  const path = store.page && `${store.page.route.path} ${store.page.view.title(store.page.route)}`;
  if (drawnPath && path && path !== drawnPath) {
    scrollTo(0, 0);
    document.querySelector("main").focus({ preventScroll: true });
  }
  drawnPath = path;
}

async function signIn(secret) {
  keepToken(secret);
  try {
    const [me, permissions] = await Promise.all([get("me"), get("me/permissions")]);
    if (!permissions.includes("read")) throw new Error(`the role ${me.role} may not read, so it has no console`);
    update({ me: { ...me, permissions }, signInError: null, loading: true });
  } catch (error) {
    if (error.isOutage) setTimeout(() => token() === secret && !store.me && signIn(secret), RETRY_MS);
    else forgetToken();
    return update({ signInError: sentence(error.message) });
  }
  await keepFresh();
  closeDialog();
  update({ me: null, page: null, summary: null, signInError: "The session has ended: its token was revoked." });
}

async function start() {
  const code = codeInUrl();
  if (code) {
    history.replaceState(null, "", "#/");
    await post("sign-in", JSON.stringify({ code })).then(
      (answer) => keepToken(answer.token),
      (error) => (store.signInError = sentence(error.message)),
    );
  } else if (!token()) await borrowToken();
  if (token()) await signIn(token());
  else update({});
}

drawWith(draw);
listenForKeys();
addEventListener("hashchange", () => {
  if (codeInUrl()) return location.reload();
  closeDialog();
  update({ loading: true });
  refreshNow();
});
document.addEventListener("visibilitychange", refreshNow);
start();

// Signs in, then keeps the page fresh for as long as the token holds.

import { get, post } from "./api.js";
import { closeDialogs } from "./components/dialog.js";
import { announce, clearNotices } from "./components/notices.js";
import { listenForKeys } from "./components/shortcuts.js";
import { shell } from "./components/shell.js";
import { render } from "./dom.js";
import { sentence } from "./format.js";
import { refreshNow, runRefreshLoop } from "./live.js";
import { navigate } from "./route.js";
import { clearToken, rememberPlace, requestTokenFromTabs, saveToken, token, wantedPlace } from "./session.js";
import { setRenderer, store, update } from "./store.js";
import { viewFor } from "./views/index.js";
import { signInView } from "./views/sign-in.js";

const RETRY_MS = 1_000;
// Long enough that the form doesn't flash by when another tab has a session to share.
const FORM_DELAY_MS = 200;
const root = document.getElementById("app");
const codeInUrl = () => /^#code=([\w-]+)$/.exec(location.hash)?.[1];
let renderedPath;

function renderPage() {
  render(root, store.me ? shell() : signInView(signIn));
  const path = store.page && `${store.page.route.path} ${store.page.view.title(store.page.route)}`;
  if (renderedPath && path && path !== renderedPath) {
    scrollTo(0, 0);
    document.querySelector("main").focus({ preventScroll: true });
  }
  renderedPath = path;
}

async function signIn(secret) {
  saveToken(secret);
  try {
    const [me, permissions] = await Promise.all([get("me"), get("me/permissions")]);
    if (!permissions.includes("read")) throw new Error(`the role ${me.role} may not read, so it has no console`);
    update({ me: { ...me, permissions, commands: await get("me/commands") }, signInError: null, loading: true });
  } catch (error) {
    if (error.isOutage) setTimeout(() => token() === secret && !store.me && signIn(secret), RETRY_MS);
    else clearToken();
    return update({ signInError: sentence(error.message) });
  }
  await runRefreshLoop(viewFor);
  closeDialogs();
  clearNotices();
  update({
    me: null,
    page: null,
    summary: null,
    labels: null,
    signInError: "The session has ended: its token was revoked.",
  });
}

async function redeem(code) {
  try {
    saveToken((await post("sign-in", JSON.stringify({ code }))).token);
  } catch (error) {
    store.signInError = sentence(error.message);
    if (token()) announce(`${store.signInError} This tab keeps the session that it had.`, { isProblem: true });
  }
}

// Other tabs may be busy or absent, so nothing waits for their answers.
async function start() {
  const code = codeInUrl();
  if (code) {
    history.replaceState(null, "", "#/");
    wantedPlace().then(returnTo);
    await redeem(code);
  }
  if (token()) return signIn(token());
  rememberPlace(location.hash);
  const showForm = setTimeout(update, FORM_DELAY_MS, {});
  if (code || !(await requestTokenFromTabs())) return;
  clearTimeout(showForm);
  await signIn(token());
}

function returnTo(place) {
  if (!place || location.hash !== "#/") return;
  if (store.me) navigate(place, { replace: true });
  else history.replaceState(null, "", place);
}

setRenderer(renderPage);
listenForKeys();
addEventListener("hashchange", ({ oldURL }) => {
  if (codeInUrl()) {
    rememberPlace(new URL(oldURL).hash);
    return location.reload();
  }
  closeDialogs();
  update({ loading: true });
  refreshNow();
});
document.addEventListener("visibilitychange", refreshNow);
start();

// The token lives in the tab's session storage: no cookie, so no other site can act with it, and nothing lasting.
//
// A message can't reach a tab that has gone to another site, and Back would bring its token with it. So each sign-out
// is also counted in local storage, and a token holds only while that count is the one it was saved under.

const SESSION_KEY = "latchlog.session";
const SIGN_OUTS_KEY = "latchlog.sign-outs";
const PLACE_KEY = "latchlog.place";
const REPLY_TIMEOUT_MS = 5_000;
const tabs = new BroadcastChannel("latchlog.session");

const signOuts = () => Number(localStorage.getItem(SIGN_OUTS_KEY));
const session = () => JSON.parse(sessionStorage.getItem(SESSION_KEY));
const isCurrent = (given) => given?.signOuts === signOuts();

export const token = () => (isCurrent(session()) ? session().token : null);
export const clearToken = () => sessionStorage.removeItem(SESSION_KEY);

export function saveToken(secret) {
  sessionStorage.setItem(SESSION_KEY, JSON.stringify({ token: secret, signOuts: signOuts() }));
  sessionStorage.removeItem(PLACE_KEY);
}

/** Lets a link opened in a new tab share the session of one that is open. Says whether it now does. */
export async function requestTokenFromTabs() {
  const shared = await askTabs("session");
  if (!isCurrent(shared) || token()) return false;
  saveToken(shared.token);
  return true;
}

/** Keeps the address that this tab was at, for a sign-in link to return to. */
export const rememberPlace = (hash) => sessionStorage.setItem(PLACE_KEY, hash);

/** The address that was waiting for a sign-in, in this tab or another, if one was. */
export async function wantedPlace() {
  return sessionStorage.getItem(PLACE_KEY) || askTabs("place");
}

/** Signs out every tab, whatever its token. */
export function signOut() {
  localStorage.setItem(SIGN_OUTS_KEY, signOuts() + 1);
  leaveIfSignedOut();
}

// Reloading leaves nothing that the tab read in memory.
function leaveIfSignedOut() {
  if (!session() || token()) return;
  clearToken();
  location.reload();
}

function askTabs(wanted) {
  return new Promise((resolve) => {
    const onMessage = ({ data }) => data[wanted] && done(data[wanted]);
    function done(answer) {
      tabs.removeEventListener("message", onMessage);
      resolve(answer);
    }
    tabs.addEventListener("message", onMessage);
    tabs.postMessage({ wanted });
    setTimeout(done, REPLY_TIMEOUT_MS);
  });
}

tabs.addEventListener("message", ({ data }) => {
  if (data.wanted === "session" && token()) tabs.postMessage({ session: session() });
  if (data.wanted === "place" && !token() && /^#\/./.test(location.hash)) tabs.postMessage({ place: location.hash });
});
if (!token()) clearToken();
addEventListener("storage", leaveIfSignedOut);
addEventListener("pageshow", leaveIfSignedOut);

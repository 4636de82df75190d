// The token lives in the tab's session storage: no cookie, so no other site can act with it, and nothing lasting.

const KEY = "latchlog.token";
const REPLY_TIMEOUT_MS = 200;
const tabs = new BroadcastChannel("latchlog.session");

export const token = () => sessionStorage.getItem(KEY);
export const saveToken = (secret) => sessionStorage.setItem(KEY, secret);
export const clearToken = () => sessionStorage.removeItem(KEY);

/** Lets a link opened in a new tab share the session of one that is open. */
export function requestTokenFromTabs() {
  return new Promise((resolve) => {
    const onMessage = ({ data }) => {
      if (!data.token) return;
      saveToken(data.token);
      done();
    };
    const done = () => resolve(tabs.removeEventListener("message", onMessage));
    tabs.addEventListener("message", onMessage);
    tabs.postMessage({ wanted: true });
    setTimeout(done, REPLY_TIMEOUT_MS);
  });
}

/** Signs out every tab that uses this token. Reloading leaves nothing that it read in memory. */
export function signOut() {
  tabs.postMessage({ ended: token() });
  clearToken();
  location.reload();
}

tabs.addEventListener("message", ({ data }) => {
  if (data.wanted && token()) tabs.postMessage({ token: token() });
  if (data.ended && data.ended === token()) signOut();
});

import { stored } from "./stored";

export const apiKey = stored("key");
/** The project that an administrator has switched to. Unset, it is the key's own. */
export const chosenProject = stored("project");

export function signIn(key: string | null) {
  if (key !== apiKey.get()) chosenProject.set(null);
  apiKey.set(key);
}

export const signOut = () => signIn(null);

/** The banner's link has the key in its fragment, which browsers send to no server. */
export function takeKeyFromAddress() {
  const key = /^#key=(.+)/.exec(location.hash)?.[1];
  if (!key) return;
  history.replaceState(history.state, "", location.pathname + location.search);
  signIn(new URLSearchParams(`key=${key}`).get("key"));
}

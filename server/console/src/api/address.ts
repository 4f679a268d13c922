const base = document.querySelector("base") as HTMLBaseElement;

/** Where the console is, with any path prefix and a final slash. */
export const CONSOLE_URL = new URL(base.href);
export const API_URL = new URL("../v1", CONSOLE_URL).href;

// The server's <base> is relative, and must not move when the address does.
base.href = CONSOLE_URL.href;

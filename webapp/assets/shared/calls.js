// Calls to the server's JSON routes, for the Annotate and Admin pages.

export const linkTo = (token) => new URL(`../../rate#${token}`, import.meta.url).href;

// `refused` means that the server answered and said no, so trying again would not help.
class CallError extends Error {
  constructor(message, status) {
    super(message);
    this.refused = status >= 400 && status < 500 && status !== 408 && status !== 429;
    this.denied = status === 403;
  }
}

// Given a `file`, that is the body, and the fields go in the address.
export async function call(path, token, fields = {}, { read = "json", seconds = 0, file = null } = {}) {
  if (/[^ -~]/.test(token)) throw new CallError("That is not a valid link or secret.", 403);
  let response, body;
  try {
    response = await fetch(new URL(`../../api/${path}${file ? `?${new URLSearchParams(fields)}` : ""}`, import.meta.url), {
      method: "POST",
      headers: { "Content-Type": `application/${file ? "octet-stream" : "json"}`, Authorization: `Bearer ${token}` },
      body: file ?? JSON.stringify(fields),
      signal: seconds ? AbortSignal.timeout(seconds * 1000) : null,
    });
    body = await response[response.ok ? read : "json"]();
  } catch {
    throw new CallError(response?.status === 500 ? "The server failed." : "The server cannot be reached.");
  }
  if (!response.ok) throw new CallError(body.error ?? "The server refused this.", response.status);
  return body;
}

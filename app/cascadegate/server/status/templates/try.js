const part = (name) => document.getElementById(`try-${name}`);
const form = document.querySelector("#try form");

function fillBody() {
  part("body").value = part("route").selectedOptions[0].dataset.body;
}

function indented(text) {
  try {
    return JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    return text;
  }
}

async function send() {
  const key = part("key").value.trim();
  const began = performance.now();
  const response = await fetch(new URL(part("route").value, location.href), {
    method: "POST",
    // Otherwise the browser would add the admin password, and the proxy would take it for an API key.
    credentials: "omit",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: part("body").value,
  });
  part("reply").textContent = indented(await response.text());
  const said = (name) => response.headers.get(`x-cascade-${name}`);
  const took = `${Math.round(performance.now() - began)} ms`;
  part("link").href = `decisions?id=${said("request-id")}`;
  part("link").hidden = !said("route");
  return [response.status, said("route"), said("outcome"), said("reason"), took].filter(Boolean).join(" · ");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = part("link").hidden = true;
  part("result").hidden = false;
  part("reply").textContent = "";
  part("verdict").textContent = "Waiting for the answer…";
  part("verdict").textContent = await send().catch(String);
  button.disabled = false;
});
part("route").addEventListener("change", fillBody);
fillBody();

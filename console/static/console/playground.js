// Writes a body in the chosen format, and shows the answer as it arrives. Whatever comes back is set as text.

const trial = document.getElementById("trial");
const element = (id) => document.getElementById(id);
const joined = (blocks) => (blocks ?? []).map((block) => (block.thought ? "" : (block.text ?? ""))).join("");

// For each format: its body, and the text in one of its events or in a whole reply.
const FORMATS = {
  openai_chat_completions: {
    body: (model, content, stream) => ({ model, stream, messages: [{ role: "user", content }] }),
    text: (data) => (data.choices?.[0]?.delta ?? data.choices?.[0]?.message)?.content,
  },
  openai_responses: {
    body: (model, input, stream) => ({ model, stream, store: false, input }),
    text: (data) =>
      data.type === "response.output_text.delta" ? data.delta : data.output?.map((item) => joined(item.content)).join(""),
  },
  anthropic_messages: {
    body: (model, content, stream) => ({ model, stream, max_tokens: 4096, messages: [{ role: "user", content }] }),
    text: (data) => data.delta?.text ?? joined(data.content),
  },
  gemini_generate_content: {
    body: (model, text) => ({ contents: [{ role: "user", parts: [{ text }] }] }),
    text: (data) => joined(data.candidates?.[0]?.content?.parts),
  },
};

function writeBody() {
  const { format, model, prompt, stream, body } = trial.elements;
  body.value = JSON.stringify(FORMATS[format.value].body(model.value, prompt.value, stream.checked), null, 2);
}

function showStatus(text, good) {
  Object.assign(element("status"), { textContent: text, className: `badge ${good ? "good" : "bad"}`, hidden: false });
}

function showProblem(message) {
  element("answer").append(Object.assign(document.createElement("span"), { className: "quote", textContent: message }));
}

function showHead({ status, headers }) {
  const losses = headers["x-candor-losses"];
  showStatus(status, status === 200);
  Object.assign(element("declared"), { textContent: `Losses: ${losses}`, hidden: !losses });
  element("record").href = `${trial.dataset.records}${headers["x-request-id"]}/`;
}

function showLine(line, format) {
  element("raw").append(`${line}\n`);
  const json = line.replace(/^data: /, "");
  if (!json.startsWith("{")) return;
  const data = JSON.parse(json);
  const error = data.error ?? data.response?.error;
  if (error) showProblem(error.message);
  else element("answer").append(format.text(data) ?? "");
}

async function send(signal) {
  const format = FORMATS[trial.elements.format.value];
  const lines = postForLines(trial, signal);
  showHead(JSON.parse((await lines.next()).value));
  for await (const line of lines) showLine(line, format);
}

trial.addEventListener("input", ({ target }) => {
  if (target.name === "key") location.search = `?key=${target.value}`;
  else if (target.name !== "body") writeBody();
});

trial.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [button, stop, record] = [trial.querySelector(".primary"), element("stop"), element("record")];
  const controller = new AbortController();
  stop.onclick = () => controller.abort(new Error("Stopped."));
  element("answer").textContent = element("raw").textContent = "";
  record.removeAttribute("href");
  button.disabled = record.hidden = element("status").hidden = element("declared").hidden = true;
  stop.hidden = false;
  await send(controller.signal).catch((error) => showProblem(error.message));
  button.disabled = false;
  stop.hidden = true;
  record.hidden = !record.href;
});

writeBody();

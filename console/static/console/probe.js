document.getElementById("probe").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [button, progress, report] = ["button", "#progress", "#report"].map((part) => event.target.querySelector(part));
  const say = (text) => (progress.querySelector("p").textContent = text);
  button.disabled = report.hidden = true;
  progress.hidden = false;
  try {
    for await (const line of postForLines(event.target)) {
      const step = JSON.parse(line);
      if (step.report) {
        report.innerHTML = step.report; // the server's template has escaped it
        [progress.hidden, report.hidden] = [true, false];
      } else {
        progress.querySelector("i").style.width = `${(100 * step.done) / step.total}%`;
        say(step.label);
      }
    }
  } catch (error) {
    say(error.message);
  }
  button.disabled = false;
});

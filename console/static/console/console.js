// Small behaviours that templates ask for with data attributes, and the dashboard's charts.

document.addEventListener("keydown", (event) => {
  const finder = document.getElementById("finder");
  if (finder && event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    finder.focus();
  }
});

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.copy) return;
  // navigator.clipboard exists only under HTTPS and on localhost.
  getSelection().selectAllChildren(document.getElementById(target.dataset.copy));
  target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

document.addEventListener("change", ({ target }) => {
  if ("submit" in target.dataset) target.form.submit();
});

document.addEventListener("input", ({ target }) => {
  for (const row of document.getElementById(target.dataset.sift)?.children ?? []) {
    row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});

// An address that holds only the filters in use is easier to pass on.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!("tidy" in target.dataset)) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

async function* postForLines(form, signal) {
  const response = await fetch(form.action, { method: "POST", body: new FormData(form), signal, redirect: "error" });
  if (!response.ok) throw new Error(await response.json().then((body) => body.problem, () => response.statusText));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines;
  }
  if (rest) yield rest;
}

const COLOURS = { errors: "#e11d48", output: "#f59e0b", p95: "#f59e0b" };
const UNITS = {
  "": (value) => value.toLocaleString("en", { notation: "compact" }),
  $: (value) => `$${value.toLocaleString("en", { maximumSignificantDigits: 4 })}`,
  "%": (value) => `${value}%`,
  ms: (value) => (value < 1000 ? `${value} ms` : `${+(value / 1000).toFixed(1)} s`),
};

function drawChart(box) {
  const { labels, unit, series } = JSON.parse(box.querySelector("script").textContent);
  const summed = unit === "" || unit === "$";
  const ticks = { color: "#8b93a1", font: { size: 11 } };
  const datasets = Object.entries(series).map(([label, data]) => {
    const colour = COLOURS[label] ?? "#14b8a6";
    return { label, data, backgroundColor: colour, borderColor: colour, borderWidth: summed ? 0 : 2, pointRadius: 1.5 };
  });
  new Chart(box.querySelector("canvas"), {
    type: summed ? "bar" : "line",
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: {
        legend: { display: false },
        tooltip: { callbacks: { label: (at) => `${at.dataset.label}: ${UNITS[unit](at.raw ?? 0)}` } },
      },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { ...ticks, maxRotation: 0, maxTicksLimit: 4 } },
        y: {
          stacked: summed,
          beginAtZero: true,
          border: { display: false },
          grid: { color: "#8b93a126" },
          ticks: { ...ticks, maxTicksLimit: 4, precision: unit === "$" ? undefined : 0, callback: UNITS[unit] },
        },
      },
    },
  });
}

// The page is hidden, and so has no size, until Alpine has set its theme.
document.addEventListener("alpine:initialized", () => document.querySelectorAll(".plot").forEach(drawChart));

// What only the browser can do: hand over files, and say where a plot was clicked or dragged.
history.replaceState(null, "", "/"); // The token is in a cookie by now.

const paratope = {
  async send(file, name = file.name) {
    document.body.classList.add("opening");
    try {
      await fetch("/open?name=" + encodeURIComponent(name), { method: "POST", body: file });
    } finally {
      document.body.classList.remove("opening");
    }
  },
  copy: (event) => navigator.clipboard.writeText(event.target.closest(".code").firstElementChild.textContent),
  chooseFile() {
    const input = Object.assign(document.createElement("input"), { type: "file" });
    input.onchange = () => input.files.length && paratope.send(input.files[0]);
    input.click();
  },
};

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  paratope.send(event.dataTransfer.files[0]);
});
addEventListener("paste", (event) => {
  if (event.target.closest?.("textarea, input:not([readonly], [type=radio])")) return;
  const text = event.clipboardData.getData("text/plain");
  if (text.trim().includes("\n")) paratope.send(new Blob([text]), "pasted.txt");
  else if (event.clipboardData.files.length) paratope.send(event.clipboardData.files[0]);
});

const LEAST_DRAG = 8; // pixels
const report = (plot, name, detail) => plot.dispatchEvent(new CustomEvent(name, { detail }));

addEventListener("pointerdown", (down) => {
  const chart = down.target.closest(".plot .chart");
  if (!chart || down.button) return;
  const plot = chart.closest(".plot");
  const area = chart.firstChild; // the inner picture, between the axes
  const { a: scale, e: left, f: top } = chart.getScreenCTM();
  const [width, height] = [area.width, area.height].map((size) => size.baseVal.value * scale);
  const shares = (at) => [(at.clientX - left) / width, 1 - (at.clientY - top) / height];
  const frame = Object.assign(document.createElement("div"), { className: "zoom-frame" });
  const listening = new AbortController();
  const on = (name, handle) => addEventListener(name, handle, { signal: listening.signal });
  const end = () => (listening.abort(), frame.remove());

  on("pointermove", (now) => {
    document.body.append(frame);
    frame.style.cssText = `left: ${Math.min(down.clientX, now.clientX)}px;
      top: ${Math.min(down.clientY, now.clientY)}px;
      width: ${Math.abs(down.clientX - now.clientX)}px;
      height: ${Math.abs(down.clientY - now.clientY)}px`;
  });
  on("pointercancel", end);
  on("pointerup", (up) => {
    end();
    const [from, to] = [shares(down), shares(up)];
    const isLong = [up.clientX - down.clientX, up.clientY - down.clientY].map((d) => Math.abs(d) > LEAST_DRAG);
    if (!isLong.includes(true)) return report(plot, "plotclick", [...from, width, height]);
    // A flat drag zooms only its own axis.
    const span = (at) => (isLong[at] ? [Math.min(from[at], to[at]), Math.max(from[at], to[at])] : [0, 1]);
    report(plot, "plotmove", [...span(0), ...span(1)]);
  });
});

addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[event.key];
  if (!step || !event.target.matches(".plot > [role=group]")) return;
  event.preventDefault();
  report(event.target.parentNode, "plotmove", step.flatMap((way) => [way / 5, 1 + way / 5]));
});

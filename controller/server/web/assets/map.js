// Draws each canvas.map: one shape a host, in name order. The shapes are the page's own, and the colours the style sheet's.

const legend = document.body.dataset.legend.split(",").map((entry) => entry.split(":"));
const troubled = new Set(["bad", "held", "silent"]);
const maps = new WeakMap();

export function drawMaps() {
  const canvases = [...document.querySelectorAll("canvas.map")];
  // The cells are as large as lets all maps together stay about 240 pixels high.
  const area = canvases.reduce((sum, canvas) => sum + canvas.dataset.states.length / Math.max(1, canvas.clientWidth), 0);
  const cell = Math.max(6, Math.min(20, Math.floor(Math.sqrt(240 / area))));
  const look = { cell, ink: colourOf("ink"), sprites: {} };
  for (const canvas of canvases) {
    if (!maps.has(canvas)) maps.set(canvas, new HostMap(canvas));
    maps.get(canvas).draw(look);
  }
}

function colourOf(tone) {
  const probe = document.querySelector(".shapes");
  probe.setAttribute("class", `shapes ${tone}`);
  return getComputedStyle(probe).color;
}

// sprite draws a tone's shape once, for copying thousands of times.
function sprite(tone, side) {
  const canvas = new OffscreenCanvas(side, side);
  const pen = canvas.getContext("2d");
  const inner = side - Math.max(1, Math.round(side / 6));
  pen.scale(inner / 10, inner / 10);
  pen.fillStyle = colourOf(tone === "good" ? "calm" : tone);
  pen.fill(new Path2D(document.getElementById(tone).getAttribute("d")));
  return canvas;
}

class HostMap {
  constructor(canvas) {
    this.canvas = canvas;
    this.names = canvas.dataset.hosts.split(" ");
    this.at = Math.min(Number(canvas.dataset.at ?? 0), this.names.length - 1);
    canvas.addEventListener("pointermove", (event) => this.tell(this.under(event)));
    canvas.addEventListener("pointerleave", () => this.tell(-1));
    canvas.addEventListener("click", (event) => this.open(this.under(event)));
    canvas.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("focus", () => this.move(this.at));
    canvas.addEventListener("blur", () => (this.draw(this.look), this.tell(-1)));
  }

  stateOf(index) {
    const [words, tone] = legend[this.canvas.dataset.states.charCodeAt(index) - 65];
    return { words, tone };
  }

  draw(look) {
    const { canvas, names } = this;
    const side = Math.round(look.cell * devicePixelRatio);
    this.look = look;
    this.cell = side / devicePixelRatio;
    this.columns = Math.max(1, Math.floor(canvas.clientWidth / this.cell));
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.ceil(names.length / this.columns) * side;
    const pen = canvas.getContext("2d");
    const corner = (index) => [(index % this.columns) * side, Math.floor(index / this.columns) * side];
    for (let index = 0; index < names.length; index++) {
      const { tone } = this.stateOf(index);
      pen.drawImage((look.sprites[tone] ??= sprite(tone, side)), ...corner(index));
    }
    if (canvas.matches(":focus-visible")) {
      pen.strokeStyle = look.ink;
      pen.lineWidth = 2 * devicePixelRatio;
      pen.strokeRect(...corner(this.at), side - 1, side - 1);
    }
  }

  under(event) {
    const column = Math.floor(event.offsetX / this.cell);
    const index = Math.floor(event.offsetY / this.cell) * this.columns + column;
    return column < this.columns && index < this.names.length ? index : -1;
  }

  tell(index) {
    this.canvas.classList.toggle("over", index >= 0);
    document.getElementById("pointed").value = index < 0 ? "" : `${this.names[index]} · ${this.stateOf(index).words}`;
  }

  open(index) {
    if (index >= 0) location.assign(`/hosts/${encodeURIComponent(this.names[index])}`);
  }

  move(index) {
    this.canvas.dataset.at = this.at = Math.max(0, Math.min(index, this.names.length - 1));
    this.draw(this.look);
    this.tell(this.at);
  }

  nextInTrouble() {
    for (let step = 1; step <= this.names.length; step++) {
      const index = (this.at + step) % this.names.length;
      if (troubled.has(this.stateOf(index).tone)) return index;
    }
    return this.at;
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns, Home: -Infinity, End: Infinity };
    if (event.key === "Enter") this.open(this.at);
    else if (event.key === "n") this.move(this.nextInTrouble());
    else if (event.key in steps) this.move(this.at + steps[event.key]);
    else return;
    event.preventDefault();
  }
}

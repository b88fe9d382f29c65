// Axes, colour scales and tooltips on a canvas.

import { $, rough } from "./text.js";

const ROOT_STYLE = getComputedStyle(document.documentElement);
const theme = (name) => ROOT_STYLE.getPropertyValue(`--${name}`).trim();

export function ticks(low, high, most, steps) {
  const least = (high - low) / Math.max(1, most);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = steps?.find((size) => size >= least) ?? [1, 2, 5, 10].map((size) => size * power).find((size) => size >= least);
  const first = Math.ceil(low / step);
  const count = Math.max(0, Math.floor(high / step + 1e-9) - first + 1);
  return Object.assign(Array.from({ length: count }, (_, index) => (first + index) * step + 0), { step });
}

export function colourScale(name, low, high) {
  const stops = theme(name).split(/\s+/).map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  const shade = (share) => {
    const place = share * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    return `rgb(${stops[below].map((from, i) => Math.round(from + (place - below) * (stops[below + 1][i] - from)))})`;
  };
  const share = (value) => Math.min(1, Math.max(0, (value - low) / (high - low)));
  return { low, high, shade, share, of: (value) => shade(share(value)) };
}

export class Plot {
  constructor(canvas, { below = 0.5, left = 4 } = {}) {
    const [width, height, ratio] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
    Object.assign(canvas, { width: width * ratio, height: height * ratio, onpointermove: null, onclick: null });
    const style = getComputedStyle(canvas);
    const em = 0.85 * parseFloat(style.fontSize);
    const pen = canvas.getContext("2d");
    pen.scale(ratio, ratio);
    Object.assign(pen, { font: `${em}px ${style.fontFamily}`, textBaseline: "middle", lineJoin: "round" });
    const [top, right, bottom] = [1.6 * em, width - 5.5 * em, height - below * em];
    Object.assign(this, { canvas, pen, em, left: (left + 0.5) * em, top, right, bottom });
    Object.assign(this, { width: right - this.left, height: bottom - top });
  }

  // From the left to the right, and from the bottom to the top.
  range([x0, x1], [y0, y1]) {
    this.x = (value) => this.left + ((value - x0) / (x1 - x0)) * this.width;
    this.y = (value) => this.bottom - ((value - y0) / (y1 - y0)) * this.height;
    this.xAt = (pixel) => x0 + ((pixel - this.left) / this.width) * (x1 - x0);
    this.yAt = (pixel) => y0 + ((this.bottom - pixel) / this.height) * (y1 - y0);
  }

  text(words, x, y, align = "left", colour = "faint") {
    Object.assign(this.pen, { textAlign: align, fillStyle: theme(colour) });
    this.pen.fillText(words, x, y);
  }

  title(words) {
    this.text(words, this.left, 0.7 * this.em, "left", "ink");
  }

  message(words) {
    this.text(words, this.left + this.width / 2, this.top + this.height / 2, "center");
  }

  axes(xs, nameX, ys, nameY) {
    for (const x of xs) {
      this.line([[this.x(x), this.top], [this.x(x), this.bottom]], "rule", 1);
      if (nameX) this.text(nameX(x), this.x(x), this.bottom + 0.9 * this.em, "center");
    }
    for (const y of ys) {
      this.line([[this.left, this.y(y)], [this.right, this.y(y)]], "rule", 1);
      this.text(nameY(y), this.left - 0.4 * this.em, this.y(y), "right");
    }
  }

  clipped(draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(this.left, this.top, this.width, this.height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  // A null among the points lifts the pen. `colour` is the name of a theme colour, or an rgb() value.
  line(points, colour, width, { dashes = [], alpha = 1 } = {}) {
    const { pen } = this;
    pen.save();
    Object.assign(pen, { strokeStyle: theme(colour) || colour, lineWidth: width, globalAlpha: alpha });
    pen.setLineDash(dashes);
    pen.beginPath();
    points.forEach((point, index) => point && pen[points[index - 1] ? "lineTo" : "moveTo"](...point));
    pen.stroke();
    pen.restore();
  }

  // Edges fall on whole pixels, or seams would show between neighbours.
  box(x0, y0, x1, y1, fill) {
    const [left, top, right, bottom] = [x0, y0, x1, y1].map((at) => Math.round(at * devicePixelRatio) / devicePixelRatio);
    this.pen.fillStyle = fill;
    this.pen.fillRect(left, top, right - left, bottom - top);
  }

  band(x0, y0, x1, y1) {
    this.box(x0, y0, x1, y1, `${theme("ink")}33`);
  }

  dot(x, y, radius) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(this.pen, { fillStyle: theme("path"), strokeStyle: theme("path-edge"), lineWidth: 2 });
    this.pen.fill();
    this.pen.stroke();
  }

  legend(scale, unit) {
    const x = this.right + 0.6 * this.em;
    for (let step = 0; step < 40; step++) {
      const [from, to] = [step, step + 1].map((edge) => this.bottom - (edge / 40) * this.height);
      this.box(x, to, x + 0.8 * this.em, from, scale.shade(step / 39));
    }
    this.text(unit, x - 0.3 * this.em, 0.5 * this.em);
    for (const value of ticks(scale.low, scale.high, Math.min(6, this.height / (1.1 * this.em)))) {
      this.text(rough(value), x + 1.1 * this.em, this.bottom - scale.share(value) * this.height);
    }
  }

  // `describe` gets the pointer's place in pixels, and returns lines of text or nothing.
  explain(describe) {
    const tooltip = $("tooltip");
    this.canvas.onpointerleave = (event) => event.pointerType === "mouse" && (tooltip.hidden = true);
    this.canvas.onpointermove = this.canvas.onpointerdown = ({ offsetX: x, offsetY: y, clientX, clientY }) => {
      const lines = x >= this.left && x <= this.right && y >= this.top && y <= this.bottom && describe(x, y);
      tooltip.hidden = !lines;
      if (!lines) return;
      tooltip.textContent = lines.join("\n");
      tooltip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
      tooltip.style.top = `${clientY - tooltip.offsetHeight - 10}px`;
    };
  }
}

// The top of a scale, which a few sparsely sampled bins must not set.
export function highOf(values) {
  const sorted = values.filter((value) => value > 0).sort((a, b) => a - b);
  return sorted[Math.ceil(0.97 * (sorted.length - 1))] ?? 1;
}

// Points in pixels, with the pen lifted over each gap in time.
export function unbroken(rows, longestGapMs, place) {
  return rows.flatMap((row, i) => (i && row.at_ms - rows[i - 1].at_ms > longestGapMs ? [null, place(row)] : [place(row)]));
}

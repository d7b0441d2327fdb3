const NEWLINE = 10;
const CHARACTER_BYTES = 4;

/** The last lines of a stream. The rest is never decoded, so it keeps up with a flood. */
export class LastLines {
  /** @type {{key: number, text: string}[]} Newest first. */
  lines = [];
  #serial = 0;
  #decoder = new TextDecoder();
  /** The start of the line that has not ended yet. */
  #open;
  #openSize = 0;

  /**
   * @param {number} count
   * @param {number} characters A longer line is cut.
   */
  constructor(count, characters) {
    this.count = count;
    this.characters = characters;
    this.#open = new Uint8Array((characters + 1) * CHARACTER_BYTES);
  }

  /** @param {Uint8Array} chunk */
  add(chunk) {
    /** @type {number[]} The last newlines, and one more, in order. */
    const ends = [];
    for (let at = chunk.length; at > 0 && ends.length <= this.count; ) {
      at = chunk.lastIndexOf(NEWLINE, at - 1);
      if (at >= 0) ends.unshift(at);
    }
    let start = 0;
    if (ends.length > this.count) [start, this.#openSize] = [Number(ends.shift()) + 1, 0];
    for (const end of ends) {
      this.#extend(chunk.subarray(start, end));
      this.#endLine();
      start = end + 1;
    }
    this.#extend(chunk.subarray(start));
    this.lines.splice(this.count);
  }

  /** @param {Uint8Array} part */
  #extend(part) {
    const fitting = part.subarray(0, this.#open.length - this.#openSize);
    this.#open.set(fitting, this.#openSize);
    this.#openSize += fitting.length;
  }

  /** A blank line is a keep-alive. */
  #endLine() {
    const whole = this.#decoder.decode(this.#open.subarray(0, this.#openSize));
    // By code points, since a string's own indexes would cut an emoji in half.
    const points = [...whole];
    const text =
      points.length > this.characters ? `${points.slice(0, this.characters).join("")}…` : whole;
    if (text !== "") this.lines.unshift({ key: this.#serial++, text });
    this.#openSize = 0;
  }
}

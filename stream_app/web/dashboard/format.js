const style = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value === null ? "–" : format.format(value));
};

export const whole = style({ maximumFractionDigits: 0 });
export const brief = style({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = style({ style: "percent", minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
export const roundPercent = style({ style: "percent", maximumSignificantDigits: 2 });

const threeDigits = style({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
export const decimal = (value) => (Math.abs(value) >= 100 ? whole(value) : threeDigits(value));
export const times = (value) => (value === null ? "–" : `${decimal(value)}×`);
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${brief(count / 1000 ** power)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

/** URLs differ at their ends, and titles at their starts. */
export function clipped(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  return /^\S*\/\S*$/.test(text) ? `…${letters.slice(1 - most).join("")}` : `${letters.slice(0, most - 1).join("")}…`;
}

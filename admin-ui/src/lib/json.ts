// JSON that is shown as it was sent: no number rounded, and no character hidden.

// TypeScript's library does not have these yet.
const { rawJSON } = JSON as { rawJSON?: (text: string) => object };
interface Source {
  source?: string;
}

/** A number with more digits than a double holds. It is rounded only if it is used in arithmetic. */
class LongNumber {
  constructor(private readonly text: string) {}

  valueOf() {
    return Number(this.text);
  }

  toLocaleString(locale?: string, options?: Intl.NumberFormatOptions) {
    return this.valueOf().toLocaleString(locale, options);
  }

  toJSON() {
    return rawJSON?.(this.text) ?? `${this.text} (this browser may have rounded it)`;
  }
}

const digits = (number: string) =>
  number
    .replace(/e.*/i, '')
    .replace(/\D/g, '')
    .replace(/^0+/, '')
    .replace(/(?<!0)0+$/, '');

/** Any number with up to this many digits survives being a double. */
const SAFE_DIGITS = 15;

function keepDigits(_: string, value: unknown, { source }: Source = {}) {
  if (typeof value !== 'number') return value;
  const parsed = String(value);
  const isExact = source === undefined ? digits(parsed).length <= SAFE_DIGITS : digits(source) === digits(parsed);
  return isExact ? value : new LongNumber(source ?? parsed);
}

export const parseJson = (text: string): unknown => JSON.parse(text, keepDigits);

/** Controls, marks that reorder text, characters with no shape, and spaces that pass for the ordinary one. */
const HIDDEN = /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

const escaped = (character: string) =>
  character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** Writes each hidden character as JSON's escape for it. */
export const visible = (text: string) => text.replace(HIDDEN, escaped);

export const json = (value: unknown) => visible(JSON.stringify(value ?? null, null, 2));

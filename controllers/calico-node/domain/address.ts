import ipaddr from 'ipaddr.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

export interface Network {
  base: Address;
  bits: number;
  /** How many addresses it holds. */
  size: number;
}

/** The library also accepts `10.1` and `0x7f.1`, which Calico does not. */
function parse(text: string): Address | undefined {
  const valid = ipaddr.IPv4.isValidFourPartDecimal(text) || ipaddr.IPv6.isValid(text);
  return valid ? ipaddr.parse(text) : undefined;
}

/** The valid addresses, without duplicates. Each is in canonical form and has no mask, so that they compare as text. */
export function addressesIn(texts: (string | null | undefined)[]): string[] {
  return [...new Set(texts.flatMap((text) => parse(text?.replace(/\/\d+$/, '') ?? '')?.toString() ?? []))];
}

export function parseNetwork(cidr: string): Network | undefined {
  const [, text = '', mask] = /^(.*)\/(\d{1,3})$/.exec(cidr) ?? [];
  const base = parse(text);
  const hostBits = (base?.kind() === 'ipv4' ? 32 : 128) - Number(mask);
  return base && hostBits >= 0 ? { base, bits: Number(mask), size: 2 ** hostBits } : undefined;
}

export function contains({ base, bits }: Network, text: string): boolean {
  const address = parse(text);
  return address?.kind() === base.kind() && address.match(base, bits);
}

export function addressAt({ base }: Network, ordinal: number): string {
  const bytes = base.toByteArray();
  for (let at = bytes.length - 1, carry = ordinal; carry > 0 && at >= 0; at--) {
    carry += bytes[at] ?? 0;
    bytes[at] = carry % 256;
    carry = Math.floor(carry / 256);
  }
  return ipaddr.fromByteArray(bytes).toString();
}

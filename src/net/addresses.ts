import dns, { type LookupAddress, type LookupOptions } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";

const PRIVATE_NETWORKS = [
  ["0.0.0.0", 8],
  ["10.0.0.0", 8],
  ["100.64.0.0", 10],
  ["127.0.0.0", 8],
  ["169.254.0.0", 16],
  ["172.16.0.0", 12],
  ["192.0.0.0", 24],
  ["192.168.0.0", 16],
  ["198.18.0.0", 15],
  ["224.0.0.0", 3],
  ["::", 96],
  ["64:ff9b:1::", 48],
  ["fc00::", 7],
  ["fe80::", 9],
  ["ff00::", 8],
] as const;

/** This machine, its link, and the other addresses at which clouds tell a machine its credentials. */
const LOCAL_NETWORKS = [
  ["0.0.0.0", 8],
  ["127.0.0.0", 8],
  ["169.254.0.0", 16],
  ["100.100.100.200", 32],
  ["168.63.129.16", 32],
  ["::", 96],
  ["fd00:ec2::", 32],
  ["fe80::", 10],
] as const;

/** Where names lead, and which addresses are not on the public internet. */
export interface Addresses {
  resolve(hostname: string, options: LookupOptions): Promise<LookupAddress[]>;
  isPrivate(address: string): boolean;
}

/** Nothing was sent. */
export class PrivateAddressError extends Error {
  override readonly name = "PrivateAddressError";

  constructor(hostname: string) {
    super(`${hostname} is at a private address`);
  }
}

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

function isIn(networks: readonly (readonly [string, number])[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [network, bits] of networks) list.addSubnet(network, bits, familyOf(network));
  return (address) => list.check(address, familyOf(address));
}

const isLocal = isIn(LOCAL_NETWORKS);

/** Whether the URL itself shows that it is local. A name is judged when it is resolved. */
export function isLocalHost(url: URL): boolean {
  return isPrivateHost({ isPrivate: isLocal }, url) === true;
}

export function systemAddresses(): Addresses {
  return {
    resolve: (hostname, options) =>
      new Promise((resolve, reject) =>
        dns.lookup(hostname, { ...options, all: true }, (error, found) =>
          error ? reject(error) : resolve(found),
        ),
      ),
    isPrivate: isIn(PRIVATE_NETWORKS),
  };
}

/** Undefined for a name that has to be resolved. */
export function isPrivateHost(
  addresses: Pick<Addresses, "isPrivate">,
  { hostname }: URL,
): boolean | undefined {
  const host = hostname.replace(/^\[|\]$/g, "");
  if (/(?:^|\.)localhost\.?$/.test(host)) return true;
  return isIP(host) ? addresses.isPrivate(host) : undefined;
}

/** A socket connects to what this gives, so a name has no second chance to resolve differently. */
export function lookupBy(addresses: Addresses, publicOnly: boolean, remoteOnly: boolean): LookupFunction {
  return (hostname, options, done) => {
    addresses.resolve(hostname, options).then(
      (found) => {
        if (remoteOnly && found.some(({ address }) => isLocal(address)))
          return done(
            new Error(`${hostname} is at a local address, which needs the grant "localAddresses"`),
            [],
          );
        const usable = found.filter(({ address }) => !(publicOnly && addresses.isPrivate(address)));
        const [first] = usable;
        if (!first) done(new PrivateAddressError(hostname), []);
        else if (options.all) done(null, usable);
        else done(null, first.address, first.family);
      },
      (error: NodeJS.ErrnoException) => done(error, []),
    );
  };
}

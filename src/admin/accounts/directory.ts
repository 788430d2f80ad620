import type { Account } from "../../auth/upstream/account.js";
import type { UpstreamCredentials } from "../../auth/upstream/credentials.js";
import type { ServerConfig } from "../../config/config.js";
import type { Caller } from "../../protocol/caller.js";
import type { AccountRow } from "./pages.js";

export interface DirectoryOptions {
  readonly credentials: UpstreamCredentials;
  readonly servers: () => readonly ServerConfig[];
  readonly mayUse: (caller: Caller, server: string) => boolean;
}

/** Which servers take a person's own account. */
export class AccountDirectory {
  constructor(private readonly options: DirectoryOptions) {}

  named(name: string): Account | undefined {
    const server = this.options.servers().find((each) => each.name === name);
    return server && this.options.credentials.accountFor(server);
  }

  usable(caller: Caller, name: string): Account | undefined {
    const account = this.named(name);
    return account && this.options.mayUse(caller, name) ? account : undefined;
  }

  /** Those that the caller can connect, and those that it has connected. */
  async rowsOf(caller: Caller): Promise<AccountRow[]> {
    const grants = await this.options.credentials.grantsOf(caller);
    const names = new Set([...this.options.servers().map(({ name }) => name), ...grants.keys()]);
    return [...names]
      .map((server) => ({ server, account: this.usable(caller, server), grant: grants.get(server) }))
      .filter(({ account, grant }) => account ?? grant);
  }
}

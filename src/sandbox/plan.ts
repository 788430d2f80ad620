/** How to start a program. */
export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  /** The whole environment. */
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
  /** Folders that it may read besides, and may not write unless its settings name them. */
  readonly readable?: readonly string[];
  /** Folders of the gateway's own choosing that it may write, wherever they are. They must exist. */
  readonly writable?: readonly string[];
}

/** A real path, and Landlock's rights beneath it. */
export type LandlockRule = readonly [path: string, access: number];

/** What the launcher is sent. */
export interface Plan extends Pick<Launch, "command" | "args" | "env"> {
  /** The rights that are denied where no rule gives them. */
  readonly handled: number;
  readonly rules: readonly LandlockRule[];
  readonly deniesTcp: boolean;
  /** Whether Landlock keeps signals and abstract sockets within the sandbox. */
  readonly isScoped: boolean;
  readonly seccomp: { readonly syscall: number; readonly filter: string };
  /** Marks the process and all that it starts. */
  readonly tag: number;
  readonly gatewayPid: number;
}

/** What the launcher sends back if it could not become the program. */
export interface LaunchFailure {
  readonly step: string;
  readonly errno?: number;
}

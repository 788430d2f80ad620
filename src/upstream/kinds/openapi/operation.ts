// What the converter, on its worker thread, tells the code that makes calls.

/** Where a parameter goes, and how its value is written. */
export interface Parameter extends Style {
  /** Its name in the tool's arguments. */
  readonly argument: string;
  readonly name: string;
  readonly in: "path" | "query" | "header" | "cookie";
  readonly isNumeric: boolean;
  readonly isRequired: boolean;
  /** In the path, whether its value may hold a "/". */
  readonly takesSlashes: boolean;
}

export interface Style {
  /** One of OpenAPI's, or "json" for a value that is sent as JSON text. */
  readonly style: string;
  readonly explode: boolean;
  /** Between the items of a list that is not exploded. */
  readonly separator: string;
}

export interface FormField extends Style {
  readonly name: string;
  readonly isFile: boolean;
  readonly contentType: string | undefined;
}

export interface RequestBody {
  readonly encoding: "json" | "form" | "multipart" | "text" | "file";
  readonly contentType: string;
  readonly isRequired: boolean;
  readonly fields: readonly FormField[];
}

/** How to make one tool's HTTP request. */
export interface Operation {
  readonly method: string;
  /** From the origin's root, percent-encoded. Text is at the even places, and parameters' names at the odd ones. */
  readonly path: readonly string[];
  /** Its key among the `routes`. */
  readonly route: string;
  readonly parameters: readonly Parameter[];
  readonly body: RequestBody | undefined;
  readonly accept: string;
}

export interface OperationFilter {
  readonly includeTags: readonly string[] | undefined;
  readonly excludeTags: readonly string[] | undefined;
  readonly includeMethods: readonly string[] | undefined;
}

export interface ConversionTask {
  readonly bytes: Uint8Array;
  /** Absent for a file. */
  readonly descriptionUrl: string | undefined;
  /** The entry's `url`. */
  readonly baseUrl: string | undefined;
  readonly filter: OperationFilter;
  /** Those that the config gives a value, which no argument may set. */
  readonly configuredHeaders: readonly string[];
  readonly maxListBytes: number;
}

export interface Conversion {
  readonly title: string;
  readonly version: string;
  /** The origin's path under which the API is. */
  readonly basePath: string;
  /** A JSON array of MCP tools. */
  readonly tools: Uint8Array;
  /** By tool name, each as JSON text, which crosses between threads much faster than objects do. */
  readonly operations: ReadonlyMap<string, string>;
  /** Of every operation, those that are not tools included. See `routes.ts`. */
  readonly routes: ReadonlySet<string>;
  /** In lower case. They carry credentials, or change what a request means. */
  readonly reservedQueryNames: readonly string[];
  readonly skipped: readonly { readonly name: string; readonly reason: string }[];
  /** Those in the filter that no operation has. */
  readonly unknownTags: readonly string[];
}

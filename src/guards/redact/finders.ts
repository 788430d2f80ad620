import { compileRegex } from "../regex.js";

/** Where something lies in a text, and what is to stand there. */
export interface HiddenSpan {
  readonly start: number;
  readonly end: number;
  readonly mark: string;
}

export type Finder = (text: string, findings: HiddenSpan[]) => void;

export const MARK = "[redacted]";
/** Still an address, since hosts check `structuredContent` against the formats in an `outputSchema`. */
const EMAIL_MARK = "redacted@redacted.invalid";
/** No known kind is shorter. */
export const SHORTEST_KNOWN = "a@b.cd".length;

// These run on the engine that backtracks, as it is many times faster. To stay linear, each repetition is
// bounded, or ends its pattern, or cannot run over a place where its own pattern starts.

const TOKENS: Readonly<Record<string, RegExp>> = {
  aws: /(?:AKIA|ASIA|ABIA|ACCA)[A-Z\d]{16}\b/,
  github: /gh[pousr]_[A-Za-z\d]{36,}|github_pat_\w{22,}/,
  gitlab: /gl(?:pat|ptt|rt|dt|cbt|oas)-[\w-]{20,}(?:\.[a-z\d]{2}\.[a-z\d]{9})?/,
  slack: /xox[abeoprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}/,
  slackWebhook: /hooks\.slack\.com\/(?:services|workflows|triggers)\/[\w/]{20,}/,
  openAiAndAnthropic: /sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z\d]{32,})/,
  stripe: /[sr]k_(?:live|test)_[A-Za-z\d]{16,}|whsec_[A-Za-z\d]{24,}/,
  google: /AIza[\w-]{35}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{24,}/,
  npm: /npm_[A-Za-z\d]{36,}/,
  pypi: /pypi-AgE[\w-]{50,}/,
  sendGrid: /SG\.[\w-]{16,32}\.[\w-]{32,}/,
  shopify: /shp(?:at|ca|pa|ss)_[A-Za-z\d]{32,}/,
  huggingFace: /hf_[A-Za-z\d]{34,}/,
  linear: /lin_api_[A-Za-z\d]{32,}/,
  digitalOcean: /do[opr]_v1_[a-f\d]{64}/,
  vault: /hv[bsr]\.[\w-]{24,}/,
  databricks: /dapi[a-f\d]{32}(?:-\d)?/,
  docker: /dckr_[po]at_[\w-]{27,}/,
  figma: /figd_[\w-]{40,}/,
  grafana: /glc_[A-Za-z\d+/]{32,}=*|glsa_\w{41,}/,
  groq: /gsk_[A-Za-z\d]{52}/,
  notion: /ntn_[A-Za-z\d]{46}/,
  onePassword: /ops_ey[\w+/-]{100,}=*/,
  vercel: /vc[aikpr]_[A-Za-z\d]{20,}/,
  jwt: /eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w.-]*[\w-]/,
};
const TOKEN = new RegExp(
  `(?<![A-Za-z\\d])(?:${Object.values(TOKENS)
    .map(({ source }) => source)
    .join("|")})`,
  "g",
);
/** Up to its last line, or as far as its base64 goes if it is cut short. */
const PRIVATE_KEY =
  /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:(?!-----BEGIN)[^]){32,16384}?-----END [A-Z\d ]{1,40}-----|\s{1,80}[A-Za-z\d+/]{32}[A-Za-z\d+/=\r\n]*)/g;
/** Secrets that are known by what stands before them. Group 1 is the secret, and ends the match. */
const LABELLED: readonly RegExp[] = [
  // A URL's password may hold an @. A port, or a placeholder such as ${PASSWORD}, is none.
  /:\/\/[^\s/:@"'<>]{0,128}:(?!\d{1,5}[?#,;|]|(?:\$?\{+[\w.]+\}+|\$[A-Z_]+|%s)@)([^\s/@"<>]{1,256}(?:@[^\s/@"'<>,;?]{0,64}){0,4})(?=@)/g,
  /_authToken=["']?([\w.+/-]{16,}=*)/g,
  /\b[Bb]earer (?=[\w.~+/-]{0,64}\d)([\w.~+/-]{20,}=*)/g,
  /authorization["']?: ?["']?basic ([a-z\d+/]{8,}=*)/gi,
  /(?:secret_?access_?key|accountkey)["']?\s{0,8}[=:]\s{0,8}["']?([a-z\d+/]{40,}=*)/gi,
];
/** The same, where the label is a key of structured data. */
export const SECRET_KEY = /(?:secret_?access_?key|accountkey)$/i;

const CARD =
  /(?<![A-Za-z\d]|\d\.)[2-6]\d{3}(?:\d{10,15}|([ \u00a0-])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5}))(?![A-Za-z\d])/g;
/**
 * The networks' prefixes and lengths. The checksum alone would take one number in ten for a card.
 * Thirteen digits are far likelier to be a product's barcode.
 */
const ISSUED =
  /^(?:4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12,14}|(?:35|6[0-7])\d{14}(?:\d{3})?)$/;

const LETTER = String.raw`\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}`;
const AT_SIGN = /@|%40/g;
const MAILBOX = new RegExp(String.raw`(?<=([${LETTER}\d_][${LETTER}\d_.%+'-]{0,63}))`, "uy");
const DOMAIN = new RegExp(String.raw`(?!\dx\.)(?:[${LETTER}\d-]{1,63}\.){1,8}[${LETTER}]{2,24}`, "uy");

function matchAt(regex: RegExp, text: string, index: number): RegExpExecArray | null {
  regex.lastIndex = index;
  return regex.exec(text);
}

const SECRETS = [TOKEN, PRIVATE_KEY, ...LABELLED];

function findSecrets(text: string, findings: HiddenSpan[]): void {
  for (const regex of SECRETS) {
    for (let match = matchAt(regex, text, 0); match; match = regex.exec(text)) {
      const end = regex.lastIndex;
      findings.push({ start: end - (match[1] ?? match[0]).length, end, mark: MARK });
    }
  }
}

function findCards(text: string, findings: HiddenSpan[]): void {
  for (let match = matchAt(CARD, text, 0); match; match = matchAt(CARD, text, match.index + 1)) {
    // Three more digits may be part of the number, or its security code.
    const card = [match[0], match[0].replace(/\D\d{3}$/, "")].find(isCard);
    if (card) findings.push({ start: match.index, end: match.index + card.length, mark: MARK });
  }
}

function isCard(written: string): boolean {
  const digits = written.replace(/\D/g, "");
  let sum = 0;
  for (let index = 0; index < digits.length; index++) {
    const value = Number(digits[index]) * ((digits.length - index) % 2 === 0 ? 2 : 1);
    sum += value > 9 ? value - 9 : value;
  }
  return sum % 10 === 0 && ISSUED.test(digits);
}

function findEmails(text: string, findings: HiddenSpan[]): void {
  for (let sign = matchAt(AT_SIGN, text, 0); sign; sign = AT_SIGN.exec(text)) {
    const mailbox = matchAt(DOMAIN, text, AT_SIGN.lastIndex) && matchAt(MAILBOX, text, sign.index)?.[1];
    // As in git@github.com:team/repo.git.
    if (!mailbox || mailbox === "git") continue;
    const [start, end] = [sign.index - mailbox.length, DOMAIN.lastIndex];
    if (text.slice(start, end) !== EMAIL_MARK) findings.push({ start, end, mark: EMAIL_MARK });
  }
}

export const KNOWN_KINDS = { secrets: findSecrets, cards: findCards, emails: findEmails } as const;

export function patternFinder(pattern: string): Finder {
  const regex = compileRegex(pattern);
  return (text, findings) => {
    // Asking whether is several times faster than asking where.
    if (!regex.test(text)) return;
    for (const matcher = regex.matcher(text); matcher.find();) {
      const [start, end] = [matcher.start(), matcher.end()];
      if (end > start) findings.push({ start, end, mark: MARK });
    }
  };
}

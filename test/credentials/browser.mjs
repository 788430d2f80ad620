import request from "supertest";

/** Keeps cookies, follows redirects and submits forms: enough for the gateway's pages, which have no script. */
export class Browser {
  #agent = request.agent("");

  async open(url, form) {
    const sent = form ? this.#agent.post(url).type("form").send(form) : this.#agent.get(url);
    const { status, text, headers } = await sent;
    return headers.location ? this.open(new URL(headers.location, url).href) : { url, status, text };
  }

  /** Submits the page's form whose action ends with `ending`. */
  submit(page, ending, fields = {}) {
    const forms = [...page.text.matchAll(/<form [^>]*action="([^"]*)"(.*?)<\/form>/gs)];
    const [, action, inputs] = forms.find((form) => form[1].endsWith(ending)) ?? [];
    if (!action) throw new Error(`No form for ${ending} in: ${page.text}`);
    const hidden = [...inputs.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)];
    const given = Object.fromEntries(hidden.map(([, name, value]) => [name, value]));
    return this.open(new URL(action, page.url).href, { ...given, ...fields });
  }
}

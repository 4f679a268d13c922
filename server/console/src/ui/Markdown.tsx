import { createContext, isValidElement, memo, use, type ReactNode } from "react";
import renderMarkdown, { type Components, type Options } from "react-markdown";
import remarkGfm from "remark-gfm";

import { Code } from "./Code";

/** Gives a meaning to links that are not web addresses, such as citations. */
export const OwnLinks = createContext<(href: string, children: ReactNode) => ReactNode>(() => null);

/** A link to an address that a model or a web page chose. Anything but the web and mail stays text. */
export function OutsideLink({ href = "", children }: { href?: string; children?: ReactNode }) {
  const own = use(OwnLinks)(href, children);
  if (own) return own;
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

const Heading = ({ children }: { children?: ReactNode }) => <h3>{children}</h3>;

const COMPONENTS: Components = {
  a: OutsideLink,
  // Loading an image would tell its host whatever the model put into the address.
  img: ({ src, alt }) => <OutsideLink href={src}>{alt ? `Image: ${alt}` : "Image"}</OutsideLink>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  pre: ({ children }) => (
    <Code>
      {(isValidElement<{ children?: string }>(children) && children.props.children?.trimEnd()) || ""}
    </Code>
  ),
  table: ({ children }) => (
    <div className="table-frame" tabIndex={0}>
      <table className="table">{children}</table>
    </div>
  ),
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((name) => [name, Heading])),
};

const DEEPEST = 60;

interface Tree {
  children?: Tree[];
}

/** A model that repeats itself can nest quotations by the thousand, which no browser survives. */
function checkDepth(tree: Tree, depth = 0) {
  if (depth > DEEPEST) throw new RangeError("The text is nested too deeply.");
  for (const child of tree.children ?? []) checkDepth(child, depth + 1);
}

const OPTIONS: Options = {
  components: COMPONENTS,
  remarkPlugins: [remarkGfm, () => (tree: Tree) => checkDepth(tree)],
  urlTransform: (url) => url,
};

function rendered(text: string) {
  try {
    return renderMarkdown({ ...OPTIONS, children: text });
  } catch {
    return <p className="verbatim">{text}</p>;
  }
}

/** HTML in the text is shown as text. */
export const Markdown = memo(function Markdown({ children }: { children: string }) {
  return (
    <div className="markdown" dir="auto">
      {rendered(children)}
    </div>
  );
});

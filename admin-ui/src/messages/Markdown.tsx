import { Component, memo, type ReactNode } from 'react';
import ReactMarkdown, { type Components, type Options } from 'react-markdown';
import remarkBreaks from 'remark-breaks';
import remarkGfm from 'remark-gfm';
import { CodeBlock } from '../ui/code';
import { Verbatim } from '../ui/values';
import classes from './Markdown.module.css';

/** Parsing more would freeze the page, and a streamed answer is parsed again as it grows. */
const MAX_CHARS = 50_000;

/** With one tilde, "~5 to ~10" could be struck out. */
const PLUGINS = [[remarkGfm, { singleTilde: false }], remarkBreaks] satisfies Options['remarkPlugins'];

/** A relative address would lead into the console, so it is no link either. */
function OutsideLink({ href = '', children }: { href?: string; children?: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: OutsideLink,
  // Loading an image would tell its host what the agent put in its address.
  img: ({ src, alt }) => <OutsideLink href={src}>{alt ? `Image: ${alt}` : 'Image'}</OutsideLink>,
  // The page has the first two levels.
  h1: 'h3',
  h2: 'h3',
  h3: 'h4',
  input: ({ checked }) => (
    <span role="img" aria-label={checked ? 'Done' : 'Not done'}>
      {checked ? '☑' : '☐'}
    </span>
  ),
  pre({ node }) {
    const code = node?.children[0];
    const text = code?.type === 'element' ? code.children[0] : undefined;
    return <CodeBlock label="code">{text?.type === 'text' ? text.value.replace(/\n$/, '') : ''}</CodeBlock>;
  },
  // A wide table scrolls, and the keyboard must be able to scroll it.
  table: ({ children }) => (
    <figure tabIndex={0}>
      <table>{children}</table>
    </figure>
  ),
};

/** Text that is nested thousands deep overflows the parser's stack, which must not take the page with it. */
class OrVerbatim extends Component<{ text: string; children: ReactNode }> {
  state = { failed: false };

  static getDerivedStateFromError = () => ({ failed: true });

  render() {
    return this.state.failed ? <Verbatim>{this.props.text}</Verbatim> : this.props.children;
  }
}

function isJson(text: string) {
  try {
    return /^\s*[[{]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/** An agent's words. HTML in them is shown as text, and nothing that they name is loaded. */
export const Markdown = memo(function Markdown({ children: text }: { children: string }) {
  // Markdown would eat the backslashes and asterisks of a structured answer.
  if (isJson(text)) return <CodeBlock label="JSON">{text}</CodeBlock>;
  if (text.length > MAX_CHARS) return <Verbatim>{text}</Verbatim>;
  return (
    <OrVerbatim text={text}>
      <div className={classes.markdown}>
        <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </div>
    </OrVerbatim>
  );
});

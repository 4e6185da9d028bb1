// Block Kit as HTML, for the blocks that Holdpoint uses. JSX escapes every text.
import type {
  ActionsBlockElement,
  AnyBlock,
  Button,
  InputBlock,
  KnownBlock,
  RichTextBlock,
  RichTextElement,
  SectionBlockAccessory,
} from '@slack/types'
import type { JSX, VNode } from 'preact'
import { USERS } from './team.js'

const MARKUP = /(<[^>]+>|\*[^*\n]+\*|`[^`\n]+`)/

const decode = (text: string): string =>
  text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&')

function markupPiece(piece: string, index: number): VNode | string {
  if (index % 2 === 0) return decode(piece)
  const inner = piece.slice(1, -1)
  if (piece.startsWith('*')) return <b>{decode(inner)}</b>
  if (piece.startsWith('`')) return <code>{decode(inner)}</code>
  const [target = '', label] = inner.split('|')
  if (target.startsWith('!date')) return label ?? ''
  if (label) return <span class="link">{label}</span>
  const id = target.replace(/^@|^!subteam\^/, '')
  return <span class="mention">@{USERS[id]?.name ?? id}</span>
}

export function Mrkdwn({ text }: { text: string }): JSX.Element {
  return <>{text.split(MARKUP).map(markupPiece)}</>
}

function Inline({ element }: { element: RichTextElement }): JSX.Element | null {
  if (element.type !== 'text') return null
  if (element.style?.bold) return <b>{element.text}</b>
  return element.style?.code ? <code>{element.text}</code> : <span>{element.text}</span>
}

function RichText({ block }: { block: RichTextBlock }): JSX.Element {
  const parts = block.elements.map((part) => {
    if (part.type === 'rich_text_list') return null
    const Tag = (
      { rich_text_section: 'p', rich_text_quote: 'blockquote', rich_text_preformatted: 'pre' } as const
    )[part.type]
    return (
      <Tag>
        {part.elements.map((element) => (
          <Inline element={element} />
        ))}
      </Tag>
    )
  })
  return <div>{parts}</div>
}

/** Submits the surrounding form, after Slack's confirmation dialog if the button has one. */
function Press({ button, place }: { button: Button; place: string }): JSX.Element {
  const { confirm, text, style } = button
  const press = { type: 'submit', name: 'press', value: `${button.action_id} ${button.value}` } as const
  if (!confirm)
    return (
      <button {...press} class={style}>
        {text.text}
      </button>
    )
  const id = `confirm-${place}`
  return (
    <>
      <button type="button" class={style} popovertarget={id}>
        {text.text}
      </button>
      <div id={id} popover="auto" class="dialog confirm">
        <h2>{confirm.title?.text}</h2>
        <p>{confirm.text.text}</p>
        <footer>
          <button type="button" popovertarget={id}>
            {confirm.deny?.text}
          </button>
          <button {...press} class={confirm.style}>
            {confirm.confirm?.text}
          </button>
        </footer>
      </div>
    </>
  )
}

function Field({ block: { block_id: name, element } }: { block: InputBlock }): JSX.Element | null {
  switch (element.type) {
    case 'plain_text_input':
      return element.multiline ? <textarea id={name} name={name} rows={3} /> : <input id={name} name={name} />
    case 'conversations_select':
      return <input id={name} name={name} value={element.initial_conversation} />
    case 'radio_buttons': {
      const choices = element.options.map(({ value, text }) => (
        <label class="choice">
          <input type="radio" name={name} value={value} checked={value === element.initial_option?.value} />{' '}
          {text.text}
        </label>
      ))
      return <div>{choices}</div>
    }
    default:
      return null
  }
}

interface BlockProps {
  /** Names the message or view that the blocks are in. */
  place: string
  errors?: Record<string, string>
}

function Block({ block, place, errors }: BlockProps & { block: KnownBlock }): JSX.Element | null {
  switch (block.type) {
    case 'header':
      return <h3>{block.text.text}</h3>
    case 'divider':
      return <hr />
    case 'rich_text':
      return <RichText block={block} />
    case 'section':
      return (
        <div class="section">
          <p>
            <Mrkdwn text={block.text?.text ?? ''} />
          </p>
          {block.accessory?.type === 'button' && <Press button={block.accessory} place={place} />}
        </div>
      )
    case 'context':
      return (
        <p class="context">{block.elements.map((part) => 'text' in part && <Mrkdwn text={part.text} />)}</p>
      )
    case 'actions':
      return (
        <div class="actions">
          {block.elements.map((part) => part.type === 'button' && <Press button={part} place={place} />)}
        </div>
      )
    case 'input':
      return (
        <div class="input">
          <label for={block.block_id}>
            <b>{block.label.text}</b>
          </label>
          <Field block={block} />
          <p class="error">{errors?.[block.block_id ?? '']}</p>
          <p class="context">{block.hint?.text}</p>
        </div>
      )
    default:
      return null
  }
}

export function Blocks({ blocks, ...props }: BlockProps & { blocks: AnyBlock[] }): JSX.Element {
  return (
    <div class="blocks">
      {(blocks as KnownBlock[]).map((block) => (
        <Block block={block} {...props} />
      ))}
    </div>
  )
}

/** The button that a form's `press` field names, if these blocks still have it. */
export function findButton(blocks: AnyBlock[] | undefined, press: string | undefined): Button | undefined {
  return ((blocks ?? []) as KnownBlock[])
    .flatMap((block): (ActionsBlockElement | SectionBlockAccessory | undefined)[] =>
      block.type === 'actions' ? block.elements : block.type === 'section' ? [block.accessory] : [],
    )
    .filter((element) => element?.type === 'button')
    .find((button) => `${button.action_id} ${button.value}` === press)
}

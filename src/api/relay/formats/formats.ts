import { chat } from './chat.js'
import type { Format, FormatName } from './format.js'
import { messages } from './messages.js'
import { responses } from './responses.js'

export const FORMATS: Record<FormatName, Format> = { chat, responses, messages }

import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import { directChannelOf, SANDBOX_CHANNEL } from '../team.js'

export const TABS = ['channel', 'messages', 'home'] as const

/** Who is looking at the page, and at which of its tabs. */
export interface Viewer {
  /** The page's path, with its token. */
  base: string
  user: string
  tab: (typeof TABS)[number]
}

export const ViewerContext = createContext<Viewer>({ base: '', user: '', tab: 'channel' })

export const useViewer = (): Viewer => useContext(ViewerContext)

export const pathOf = ({ base, user, tab }: Viewer, action = ''): string =>
  `${base}${action}?user=${user}&tab=${tab}`

export const conversationOf = ({ user, tab }: Viewer): string =>
  tab === 'messages' ? directChannelOf(user) : SANDBOX_CHANNEL

/** Every channel's messages stand on one tab, and a person's direct messages on another. */
export const tabOf = (channel: string): Viewer['tab'] => (channel.startsWith('D') ? 'messages' : 'channel')

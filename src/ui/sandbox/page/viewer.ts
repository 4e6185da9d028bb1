import { createContext } from 'preact'
import { useContext } from 'preact/hooks'

/** Who is looking at the page, and at which of its tabs. */
export interface Viewer {
  /** The page's path, with its token. */
  base: string
  user: string
  tab: 'channel' | 'home'
}

export const ViewerContext = createContext<Viewer>({ base: '', user: '', tab: 'channel' })

export const useViewer = (): Viewer => useContext(ViewerContext)

export const pathOf = ({ base, user, tab }: Viewer, action = ''): string =>
  `${base}${action}?user=${user}&tab=${tab}`

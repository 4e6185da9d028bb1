// What `stop`, `resume` and the lists share.
import { stopInPlainText } from '../../core/present/stops.js'
import type { StopView } from '../../protocol/schemas/workspace.js'
import type { Api } from '../api.js'
import { remark } from '../output.js'

export const STOPS_PATH = '/api/workspace/firewall/stops'

export async function fetchStops(api: Api): Promise<StopView[]> {
  return (await api.json<{ stops: StopView[] }>('GET', STOPS_PATH)).stops
}

export async function remarkOnStops(api: Api): Promise<void> {
  for (const stop of await fetchStops(api)) remark(stopInPlainText(stop))
}

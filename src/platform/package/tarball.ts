import { gzipSync } from 'node:zlib'
import { createTar } from 'nanotar'
import { CLIENT_BIN, clientFiles } from './client.js'

/** Every replica must serve the same bytes, because a lock file records their hash. */
const MODIFIED_AT = Date.UTC(2000, 0)

let tarball: Buffer | undefined

/** The small client, as `npm install` takes it. It is made once, when it is first asked for. */
export function clientTarball(): Buffer {
  tarball ??= gzipSync(
    createTar(
      [...clientFiles()].map(([path, data]) => ({
        name: `package/${path}`,
        data,
        attrs: { mode: path === CLIENT_BIN ? '755' : '644', mtime: MODIFIED_AT },
      })),
    ),
  )
  return tarball
}

import { chmodSync, closeSync, existsSync, mkdirSync, openSync } from 'node:fs'
import { join } from 'node:path'
import { type Cipher, createCipher } from '../db/cipher.js'
import { DISK_FULL, SetupError, withoutParameters } from '../db/errors.js'
import type { Database } from '../db/store.js'
import { newSecret } from '../protocol/ids.js'
import { readDataFile, writeDataFile } from './data-dir.js'
import { adviceForPostgres } from './database-advice.js'
import { type Settings, StartError } from './settings.js'

interface Storage {
  database: Database
  cipher: Cipher
  rootToken: string
}

/** Opens and migrates the database that the settings name. Only that driver is loaded. */
export async function openStorage(settings: Settings): Promise<Storage> {
  const {
    DATABASE_URL: url,
    HOLDPOINT_ENCRYPTION_KEY: key = '',
    HOLDPOINT_ADMIN_TOKEN: rootToken = '',
  } = settings
  try {
    if (!url) return await openDataDir(settings)
    const { openPostgres } = await import('../db/postgres.js')
    const cipher = createCipher(key)
    return { database: await openPostgres(url, cipher), cipher, rootToken }
  } catch (error) {
    if (error instanceof StartError) throw error
    if (error instanceof SetupError) throw new StartError(error.message)
    const cause = withoutParameters(error)
    const [name, fix] = url
      ? ['DATABASE_URL', adviceForPostgres(cause)]
      : ['HOLDPOINT_DATA_DIR', adviceForDataDir(cause.code)]
    throw new StartError(`${name}: the database could not be opened (${cause.message || cause.code}). ${fix}`)
  }
}

function adviceForDataDir(code: unknown): string {
  const isFull = code === DISK_FULL || code === 'ENOSPC'
  return isFull
    ? 'Free some space on that disk.'
    : 'Check that it is a directory which this user can write to.'
}

async function openDataDir(settings: Settings): Promise<Storage> {
  const directory = settings.HOLDPOINT_DATA_DIR
  mkdirSync(directory, { recursive: true, mode: 0o700 })
  chmodSync(directory, 0o700)
  const unlock = await lock(directory)
  try {
    const databaseDir = join(directory, 'database')
    const key = settings.HOLDPOINT_ENCRYPTION_KEY ?? readDataFile(directory, 'encryption-key')
    if (!key && existsSync(databaseDir)) {
      throw new StartError(`HOLDPOINT_ENCRYPTION_KEY: set it to the key that ${databaseDir} was written with`)
    }
    const cipher = createCipher(key ?? writeDataFile(directory, 'encryption-key', newSecret()))
    const { openEmbedded } = await import('../db/embedded.js')
    const database = await openEmbedded(databaseDir, cipher)
    const rootToken =
      settings.HOLDPOINT_ADMIN_TOKEN ??
      readDataFile(directory, 'admin-token') ??
      writeDataFile(directory, 'admin-token', `hp_${newSecret()}`)
    return { database: { ...database, close: () => database.close().finally(unlock) }, cipher, rootToken }
  } catch (error) {
    unlock()
    throw error
  }
}

/** A lock that the operating system holds, so it ends with the process however that dies. */
async function lock(directory: string): Promise<() => void> {
  const { tryLock } = await import('fs-native-extensions')
  const descriptor = openSync(join(directory, 'lock'), 'a', 0o600)
  if (tryLock(descriptor)) return () => closeSync(descriptor)
  closeSync(descriptor)
  throw new StartError(
    `HOLDPOINT_DATA_DIR: ${directory} is in use by another Holdpoint, which holds its lock. Stop that one, choose another directory, or set DATABASE_URL to run replicas.`,
  )
}

// A long session of a coding agent on a small shop: a feature, a bug, a refactoring and a release. A model wrote it,
// after the kinds of call that real sessions have. `$ROOT` stands for the project's directory.

export const FILES =
  `src/cart/cart.ts src/cart/totals.ts src/cart/discount.ts src/orders/order.ts src/orders/routes.ts src/db/schema.ts
  src/db/queries.ts src/money.ts src/server.ts test/cart.test.ts test/orders.test.ts test/money.test.ts web/src/Cart.tsx
  web/src/api.ts web/src/Checkout.tsx scripts/seed.ts worker/main.py worker/tests/test_main.py tsconfig.json CHANGELOG.md
  .github/workflows/ci.yml`.split(/\s+/)

const read = (...names) => names.map((name) => ['Read', { file_path: `$ROOT/${name}` }])
const edit = (...names) =>
  names.map((name) => ['Edit', { file_path: `$ROOT/${name}`, old_string: 'a', new_string: 'b' }])
const write = (name) => [['Write', { file_path: `$ROOT/${name}`, content: 'export {}\n' }]]
const grep = (pattern, more = {}) => [['Grep', { pattern, output_mode: 'content', '-n': true, ...more }]]
const tool = (name, input = {}) => [[name, input]]
const bash = (...commands) => commands.map((command) => ['Bash', { command, description: 'Next step' }])
const commit = (subject) =>
  bash(
    `cd $ROOT && git add -A && git commit -m "$(cat <<'EOF'\n${subject}\n\nIt's covered by the tests (see test/).\nEOF\n)"`,
  )

export const CALLS = [
  // Finding its way around.
  bash('ls -la', 'git status --short && git log --oneline -10', 'cat package.json | jq .scripts'),
  bash(`find . -type f -name '*.ts' -not -path '*/node_modules/*' | xargs wc -l | sort -rn | head -20`),
  tool('Glob', { pattern: 'src/**/*.ts' }),
  read('README.md', 'src/server.ts', 'src/cart/cart.ts', 'src/cart/totals.ts', 'src/db/schema.ts'),
  tool('ToolSearch', { query: 'select:TodoWrite' }),
  tool('Agent', { description: 'Map the discounts', prompt: 'Where are discounts applied?' }),
  grep('discount', { glob: '*.ts' }),
  bash(
    'grep -rn "process.env" src | head',
    'cd $ROOT/web && ls src && grep -n "total" src/*.tsx',
    'cat .env.example',
  ),
  bash(
    'for f in src/cart/*.ts; do echo "=== $f ==="; head -30 "$f"; done',
    `sed -n '1,80p' src/orders/routes.ts`,
  ),
  bash('npm test 2>&1 | tail -20', 'npx tsc --noEmit 2>&1 | head -30'),
  tool('TodoWrite', { todos: [] }),

  // A feature: coupons.
  bash(
    `mkdir -p src/coupons test/fixtures && cat > src/coupons/coupon.ts <<'EOF'\nexport const label = (code: string) => \`Coupon \${code}\`\nEOF`,
  ),
  write('src/coupons/routes.ts'),
  edit('src/db/schema.ts', 'src/db/queries.ts', 'src/server.ts'),
  bash('cd $ROOT && npx tsc --noEmit 2>&1 | tail -5'),
  read('src/db/queries.ts'),
  edit('src/db/queries.ts', 'src/cart/totals.ts'),
  bash('npx tsc --noEmit && echo OK', 'cp test/cart.test.ts test/coupons.test.ts'),
  bash(`sed -i '' 's/cart/coupons/g' test/coupons.test.ts && head -20 test/coupons.test.ts`),
  write('test/coupons.test.ts'),
  bash('npx vitest run test/coupons.test.ts 2>&1 | tail -40'),
  edit('src/coupons/coupon.ts'),
  bash('npx vitest run test/coupons.test.ts 2>&1 | grep -E "FAIL|passed|failed"'),
  edit('src/coupons/coupon.ts', 'test/coupons.test.ts'),
  bash(
    'cd $ROOT && npx vitest run test/coupons.test.ts 2>&1 | tail -8',
    'npm test 2>&1 | tail -5',
    'git diff --stat',
  ),
  commit('Add coupons'),
  read('web/src/Cart.tsx', 'web/src/api.ts', 'web/src/Checkout.tsx'),
  edit('web/src/api.ts', 'web/src/Cart.tsx', 'web/src/Cart.tsx', 'web/src/Checkout.tsx'),
  bash('cd web && npm run build 2>&1 | tail -15', `grep -n "coupon" -i web/src/*.ts* | cut -c1-120`),
  edit('web/src/Checkout.tsx'),
  bash('cd $ROOT/web && npm run build 2>&1 | tail -3; echo "exit: $?"', 'git status -s'),
  commit('Take a coupon at checkout'),
  tool('TodoWrite', { todos: [] }),

  // A bug: totals are a cent off.
  grep('Math\\.round|toFixed', { path: '$ROOT/src' }),
  bash(
    'git log --oneline -5 -- src/money.ts',
    'git blame -L1,40 src/money.ts',
    'git show HEAD --stat',
    'git diff HEAD~1 -- src/cart',
  ),
  read('src/money.ts', 'test/money.test.ts', 'src/cart/discount.ts'),
  bash(`node -e 'console.log(Math.round(1.005 * 100))'`),
  bash(
    `cat >> test/money.test.ts <<'EOF'\ntest('rounds half up', () => {\n  expect(cents(1.005)).toBe(101)\n})\nEOF`,
  ),
  bash('npm test 2>&1 | grep -B2 -A12 "rounds half" | head -40'),
  edit('src/money.ts'),
  bash(
    'npm test 2>&1 | tail -6',
    `awk '/export function/ {print FILENAME": "$3}' src/money.ts src/cart/*.ts`,
  ),
  edit('src/cart/discount.ts', 'src/cart/totals.ts'),
  bash('npx tsc --noEmit && npm test 2>&1 | tail -4', 'git diff'),
  read('worker/main.py'),
  bash('cd worker && grep -rn "round(" --include=*.py .'),
  edit('worker/main.py', 'worker/tests/test_main.py'),
  bash('cd worker && python -m pytest -q 2>&1 | tail -10'),
  edit('worker/main.py'),
  bash('cd $ROOT/worker && python -m pytest -q 2>&1 | tail -3'),
  commit('Round money half up'),

  // A refactoring: orders become sales.
  tool('EnterPlanMode'),
  tool('Agent', { description: 'List the uses of Order', prompt: 'Find each use' }),
  bash(
    'rg -n "\\bOrder\\b" --type ts | wc -l',
    'rg -l "orders/" src test web/src',
    'git ls-files src | sort',
    'tree -L 2 src',
  ),
  read(
    'src/orders/order.ts',
    'src/orders/routes.ts',
    'test/orders.test.ts',
    'scripts/seed.ts',
    'tsconfig.json',
  ),
  tool('ExitPlanMode', { plan: 'Rename, then fix the imports' }),
  bash(
    '# Move the files first\nmkdir -p src/sales\ngit mv src/orders/order.ts src/sales/sale.ts\nmv src/orders/routes.ts src/sales/\nrmdir src/orders',
  ),
  bash(`grep -rl "orders/" src test | xargs sed -i '' 's|orders/order|sales/sale|g; s|orders/|sales/|g'`),
  bash(
    `for f in src/server.ts src/db/queries.ts scripts/seed.ts; do\n  sed -i -E 's/\\bOrder\\b/Sale/g' "$f"\ndone\ngrep -c Sale src/server.ts`,
  ),
  bash('npx tsc --noEmit 2>&1 | cut -d"(" -f1 | sort | uniq -c'),
  edit('src/db/schema.ts', 'src/server.ts', 'scripts/seed.ts'),
  bash(
    `find web/src -name '*.tsx' -exec sed -i '' 's/Order/Sale/g' {} +`,
    'mv test/orders.test.ts test/sales.test.ts',
  ),
  bash(
    `python3 - <<'EOF'\nimport re\np = 'src/db/queries.ts'\ns = open(p).read()\nopen(p, 'w').write(re.sub(r'order(s?)', r'sale\\1', s))\nEOF`,
  ),
  bash('npx tsc --noEmit; echo "tsc: $?"', 'npm test 2>&1 | tail -30'),
  read('test/cart.test.ts'),
  edit('test/cart.test.ts', 'test/cart.test.ts', 'src/cart/cart.ts'),
  bash('npm test 2>&1 | tail -5 && cd web && npm run build 2>&1 | tail -2'),
  bash(
    'grep -rniE "\\border" src web/src --include="*.ts" --include="*.tsx" | grep -v "ORDER BY" || echo "none left"',
  ),
  bash('npm run lint 2>&1 | tail -20'),
  edit('src/cart/cart.ts', 'web/src/api.ts'),
  bash('npm run lint 2>&1 | tail -3', 'git add src test web && git diff --cached --stat | tail -3'),
  commit('Rename orders to sales'),
  tool('Skill', { skill: 'review' }),
  bash('git diff HEAD~3 --name-only', 'git show HEAD:src/money.ts | head -20', 'wc -l src/*/*.ts | tail -1'),
  read('src/cart/totals.ts', 'src/server.ts'),
  edit('src/server.ts'),
  bash(`npm test 2>&1 | tail -4 && git commit -qam "Drop a stale import" && git log --oneline -1`),

  // A release.
  read('CHANGELOG.md', 'docs/guide.md', '.github/workflows/ci.yml'),
  bash('git tag --list | tail -3', `git log --format='- %s' -8`, 'date +%Y-%m-%d'),
  edit('CHANGELOG.md', 'docs/guide.md', 'README.md', 'package.json'),
  bash(`printf '\\n## Coupons\\n\\nSee the guide.\\n' >> README.md && tail -5 README.md`),
  bash(
    'rm -rf dist && npm run build 2>&1 | tail -5',
    'ls -lh dist 2>/dev/null | head; du -sh dist',
    'npm test 2>&1 | tail -3',
  ),
  commit('Release 1.4.0'),
  bash('git tag v1.4.0', 'git push origin main --tags', 'git status -sb'),
  tool('TodoWrite', { todos: [] }),
].flat()

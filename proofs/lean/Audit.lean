import Lean
import Refdp
import Main

/-!
# The audit of axioms

Run with `lake env lean Audit.lean`. It fails if a declaration rests on an unfinished proof or on
any axiom but Lean's standard three, or if the compiler is told to run other code than was proved
right. It also fails if a file of `Refdp/` is not imported, and so would escape.
-/

open Lean

run_meta do
  let env ← getEnv
  for path in ← System.FilePath.walkDir "Refdp" do
    let module := (path.withExtension "").components.foldl Name.str .anonymous
    if path.extension == some "lean" && (env.getModuleIdx? module).isNone then
      logError m!"{path} is not imported by Refdp.lean"
  -- Everything declared in this file, and in the imports that are not Lean's own.
  let mut declarations := env.constants.map₂.toArray.map (·.2)
  for module in env.header.moduleNames, data in env.header.moduleData do
    unless module.getRoot ∈ [`Init, `Std, `Lean] do declarations := declarations ++ data.constants
  let mut theorems : Nat := 0
  for info in declarations do
    let name := info.name
    for assumed in ← collectAxioms name do
      unless assumed ∈ [``propext, ``Classical.choice, ``Quot.sound] do
        logError m!"{name} depends on the axiom {assumed}"
    if (Compiler.getImplementedBy? env name).isSome || isExtern env name then
      logError m!"{name} is replaced by other code when compiled"
    if info.isTheorem && (← findDeclarationRanges? name).isSome then theorems := theorems + 1
  logInfo m!"audited the axioms of {theorems} theorems"

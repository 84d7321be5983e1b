import Refdp.Evaluation

/-!
# The optimal value and policy iteration

`M.AllEnd γ` says that every deterministic policy ends. It holds in any model below `γ = 1`
(`allEnd_of_discounted`), and at `γ = 1` in an episodic one. Under it, policy iteration stops, and
where it stops is the only solution of `v = T v`. That is how `v*` is shown to exist.
-/

namespace Refdp
variable {K : Type} [OrderedField K] {n : Nat} {γ : K} {M : MDP K n} {π π' : Policy K n}
  {u v v' : Fin n → K}

/-- Every deterministic policy of the model ends. -/
def MDP.AllEnd (M : MDP K n) (γ : K) : Prop := ∀ π, M.Allows π → Ends γ π

theorem allEnd_of_discounted (M : MDP K n) (h₀ : 0 ≤ γ) (h₁ : γ < 1) : M.AllEnd γ :=
  fun _ allowed => ends_of_discounted h₀ h₁ allowed.valid

/-- If `T v ≤ v`, then `v` is at least the value of each deterministic policy that ends.
Other policies of the model need not end. -/
theorem dominance (hv : ∀ s, M.T γ v s ≤ v s) (allowed : M.Allows π) (ends : Ends γ π)
    (hu : IsValue γ π u) (s : Fin n) : u s ≤ v s :=
  comparison ends (fun s => Std.le_of_eq (hu s))
    (fun s => Std.le_trans (le_T γ v (allowed s)) (hv s)) s

/-- **Greedy and stable implies optimal.** A policy that is greedy for its own value has `v = T v`. -/
theorem solves_of_greedy_stable (hv : IsValue γ π v) (greedy : M.IsGreedy γ v π) : M.Solves γ v :=
  fun s => (hv s).trans (greedy.2 s)

/-- A policy that is greedy for a solution of `v = T v` has that value. -/
theorem greedy_attains (hv : M.Solves γ v) (greedy : M.IsGreedy γ v π) : IsValue γ π v :=
  fun s => (hv s).trans (greedy.2 s).symm

/-- **Comparison lemma** for the optimality operator: if `u ≤ T u` and `T v ≤ v`, then `u ≤ v`. -/
theorem T_comparison (ends : M.AllEnd γ) (hu : ∀ s, u s ≤ M.T γ u s) (hv : ∀ s, M.T γ v s ≤ v s)
    (s : Fin n) : u s ≤ v s :=
  have allowed := greedy_allowed M γ u
  comparison (ends _ allowed) hu (fun s => Std.le_trans (le_T γ v (allowed s)) (hv s)) s

/-- **Uniqueness of `v*`.** -/
theorem optimal_unique (ends : M.AllEnd γ) (hu : M.Solves γ u) (hv : M.Solves γ v) : u = v :=
  funext fun s => Std.le_antisymm
    (T_comparison ends (fun s => Std.le_of_eq (hu s)) (fun s => Std.le_of_eq (hv s).symm) s)
    (T_comparison ends (fun s => Std.le_of_eq (hv s)) (fun s => Std.le_of_eq (hu s).symm) s)

/-- **One round of policy iteration.** The greedy policy is nowhere worse, and is strictly better
somewhere unless the old value already solves `v = T v`. -/
theorem greedy_improves (allowed : M.Allows π) (hv : IsValue γ π v) (greedy : M.IsGreedy γ v π')
    (ends : Ends γ π') (hv' : IsValue γ π' v') :
    (∀ s, v s ≤ v' s) ∧ (¬ M.Solves γ v → ∃ s, v s < v' s) := by
  have better (s) : v s ≤ q γ v (π' s) := by
    rw [hv s, greedy.2 s]
    exact le_T γ v (allowed s)
  refine ⟨policy_improvement ends hv' better, fun unsolved => ?_⟩
  obtain ⟨s, hs⟩ := Classical.not_forall.1 unsolved
  have := better s
  have := greedy.2 s
  exact ⟨s, policy_improvement_strict ends hv' better (by grind)⟩

/-! ## There are finitely many policies -/

/-- The number of deterministic policies: the product of the numbers of choices. -/
def MDP.policyCount (M : MDP K n) : Nat := ((List.finRange n).map fun s => (M.choices s).length).prod

theorem policies_finite (M : MDP K n) :
    ∃ all : List (Policy K n), all.length = M.policyCount ∧ ∀ π, M.Allows π → π ∈ all := by
  suffices h : ∀ states : List (Fin n), ∃ all : List (Policy K n),
      all.length = (states.map fun s => (M.choices s).length).prod ∧
      ∀ π, M.Allows π → ∃ π' ∈ all, ∀ s ∈ states, π' s = π s by
    obtain ⟨all, length, complete⟩ := h (List.finRange n)
    refine ⟨all, length, fun π allowed => ?_⟩
    obtain ⟨π', mem, same⟩ := complete π allowed
    exact (funext fun s => same s (by simp) : π' = π) ▸ mem
  intro states
  induction states with
  | nil => exact ⟨[fun _ => []], by simp⟩
  | cons t states ih =>
    obtain ⟨all, length, complete⟩ := ih
    refine ⟨(M.choices t).flatMap fun a => all.map fun π s => if s = t then a else π s, ?_, ?_⟩
    · simp [List.length_flatMap, length, List.map_const']
    · intro π allowed
      obtain ⟨π', mem, same⟩ := complete π allowed
      exact ⟨_, List.mem_flatMap.2 ⟨π t, allowed t, List.mem_map.2 ⟨π', mem, rfl⟩⟩, by grind⟩

/-! ## Policy iteration -/

/-- A run of policy iteration: evaluate, take any greedy policy, and repeat. -/
structure Run (M : MDP K n) (γ : K) where
  policy : Nat → Policy K n
  value : Nat → Fin n → K
  start : M.Allows (policy 0)
  evaluate : ∀ k, IsValue γ (policy k) (value k)
  improve : ∀ k, M.IsGreedy γ (value k) (policy (k + 1))

theorem Run.allowed (run : Run M γ) : ∀ k, M.Allows (run.policy k)
  | 0 => run.start
  | k + 1 => (run.improve k).1

/-- Policy iteration can be run from any policy. -/
theorem run_exists (ends : M.AllEnd γ) (allowed : M.Allows π) :
    ∃ run : Run M γ, run.policy 0 = π := by
  let value (p : {π // M.Allows π}) := (value_exists (ends p.1 p.2)).choose
  let policy (k : Nat) : {π // M.Allows π} :=
    k.repeat (fun p => ⟨_, greedy_allowed M γ (value p)⟩) ⟨π, allowed⟩
  exact ⟨{
    policy := fun k => (policy k).1
    value := fun k => value (policy k)
    start := allowed
    evaluate := fun k => (value_exists (ends _ (policy k).2)).choose_spec
    improve := fun k => greedy_isGreedy M γ _ }, rfl⟩

/-- **Policy iteration ends.** However ties are broken, it reaches a solution of `v = T v` in fewer
rounds than there are policies: until then the values rise, so no policy comes twice. -/
theorem policy_iteration_terminates (ends : M.AllEnd γ) (run : Run M γ) :
    ∃ k < M.policyCount, M.Solves γ (run.value k) := by
  have step (k) := greedy_improves (run.allowed k) (run.evaluate k) (run.improve k)
    (ends _ (run.allowed (k + 1))) (run.evaluate (k + 1))
  obtain ⟨all, length, complete⟩ := policies_finite M
  -- At round `k`, cross off the policies seen so far. Those that are left include all to come.
  suffices h : ∀ m k (left : List (Policy K n)), left.length = m →
      (∀ j, run.policy (k + j) ∈ left) → ∃ j < m, M.Solves γ (run.value (k + j)) by
    simpa using h _ 0 all length fun j => complete _ (run.allowed _)
  intro m
  induction m with
  | zero => exact fun k left empty mem => by have := mem 0; grind
  | succ m ih =>
    intro k left length mem
    by_cases solved : M.Solves γ (run.value k)
    · exact ⟨0, by omega, solved⟩
    obtain ⟨s, strict⟩ := (step k).2 solved
    have rises (j) : run.value k s < run.value (k + 1 + j) s := by
      induction j with
      | zero => exact strict
      | succ j ih => exact Std.lt_of_lt_of_le ih ((step (k + 1 + j)).1 s)
    have fresh (j) : run.policy (k + 1 + j) ≠ run.policy k := fun same =>
      Std.lt_irrefl (value_unique (ends _ (run.allowed k)) (same ▸ run.evaluate (k + 1 + j))
        (run.evaluate k) ▸ rises j)
    classical
    obtain ⟨j, lt, solves⟩ := ih (k + 1) (left.erase (run.policy k))
      (by rw [List.length_erase_of_mem (show run.policy k ∈ left from mem 0)]; omega)
      fun j => (List.mem_erase_of_ne (fresh j)).2 (Nat.add_assoc .. ▸ mem (1 + j))
    exact ⟨1 + j, by omega, Nat.add_assoc .. ▸ solves⟩

/-- If ties keep the old action, the usual test "the policy did not change" succeeds as well. -/
theorem policy_iteration_stabilises (ends : M.AllEnd γ) (run : Run M γ)
    (keeps : ∀ k s, q γ (run.value k) (run.policy k s) = M.T γ (run.value k) s →
      run.policy (k + 1) s = run.policy k s) :
    ∃ k < M.policyCount, run.policy (k + 1) = run.policy k :=
  (policy_iteration_terminates ends run).imp fun k ⟨lt, solves⟩ =>
    ⟨lt, funext fun s => keeps k s ((run.evaluate k s).symm.trans (solves s))⟩

/-- **Existence of `v*`**, and of a deterministic policy that attains it in every state at once. -/
theorem optimal_exists (ends : M.AllEnd γ) :
    ∃ v π, M.Solves γ v ∧ M.Allows π ∧ IsValue γ π v := by
  obtain ⟨run, -⟩ := run_exists ends (greedy_allowed M γ fun _ => 0)
  obtain ⟨k, -, solves⟩ := policy_iteration_terminates ends run
  exact ⟨_, _, solves, run.allowed k, run.evaluate k⟩

end Refdp

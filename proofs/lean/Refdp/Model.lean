import Refdp.Field

/-!
# Models, policies and the Bellman operators

The definitions that every theorem speaks of. A model is a table `P[s][a]` of outcomes
`(probability, next state, reward, done)`, as in the Python package. States are `0, …, n - 1`.
-/

namespace Refdp

/-- One way an action can turn out. If `done`, the reward is paid and nothing follows. -/
structure Outcome (K : Type) (n : Nat) where
  prob : K
  next : Fin n
  reward : K
  done : Bool
deriving DecidableEq

/-- An action is the list of its outcomes. The empty action earns nothing and ends the episode. -/
abbrev Action (K : Type) (n : Nat) := List (Outcome K n)

/-- A stationary policy gives the outcomes of one step from each state.
`MDP.Allows` and `MDP.AllowsStochastic` say which policies belong to a model. -/
abbrev Policy (K : Type) (n : Nat) := Fin n → Action K n

variable {K : Type} [OrderedField K] {n : Nat}

/-- The probability that this outcome happens and the episode goes on. -/
def Outcome.live (o : Outcome K n) : K := if o.done then 0 else o.prob

/-- No probability is negative, and they sum to at most 1. Any shortfall ends the episode. -/
abbrev Valid (a : Action K n) : Prop := (∀ o ∈ a, 0 ≤ o.prob) ∧ wsum (·.prob) a (fun _ => 1) ≤ 1

/-- The expected reward of one step. -/
def reward (a : Action K n) : K := wsum (·.prob) a (·.reward)

/-- The expectation of `v` at the next state, counting 0 once the episode has ended. -/
def expect (a : Action K n) (v : Fin n → K) : K := wsum Outcome.live a fun o => v o.next

/-- The action value: take `a`, then be paid `v`. -/
def q (γ : K) (v : Fin n → K) (a : Action K n) : K := reward a + γ * expect a v

/-- The Bellman operator of a policy. -/
def backup (γ : K) (π : Policy K n) (v : Fin n → K) (s : Fin n) : K := q γ v (π s)

/-- `v` solves the Bellman equation of `π`. `returns_converge` shows that it is then the expected
return, if `π` ends or `γ < 1`. -/
abbrev IsValue (γ : K) (π : Policy K n) (v : Fin n → K) : Prop := ∀ s, v s = q γ v (π s)

/-- `u` and `v` differ by at most `ε` in every state: `‖u - v‖∞ ≤ ε`. -/
abbrev Within (ε : K) (u v : Fin n → K) : Prop := ∀ s, u s ≤ v s + ε ∧ v s ≤ u s + ε

/-- A finite Markov decision process. Each state has its own actions; a terminal state has none. -/
structure MDP (K : Type) [OrderedField K] (n : Nat) where
  actions : Fin n → List (Action K n)
  valid : ∀ s, ∀ a ∈ actions s, Valid a

namespace MDP
variable (M : MDP K n)

/-- What can be done in `s`: its actions, or only the empty action if it is terminal. -/
def choices (s : Fin n) : List (Action K n) :=
  match M.actions s with
  | [] => [[]]
  | actions => actions

/-- `π` is a deterministic policy of the model. -/
abbrev Allows (π : Policy K n) : Prop := ∀ s, π s ∈ M.choices s

/-- The policy that takes the first best action for `v`. -/
def greedy (γ : K) (v : Fin n → K) : Policy K n := fun s =>
  match M.choices s with
  | [] => []
  | a :: rest => argmax (q γ v) a rest

/-- The Bellman optimality operator: the largest action value, by `le_T` and `greedy_allowed`. -/
def T (γ : K) (v : Fin n → K) (s : Fin n) : K := q γ v (M.greedy γ v s)

/-- `π` is greedy for `v`, with ties broken in any way. -/
abbrev IsGreedy (γ : K) (v : Fin n → K) (π : Policy K n) : Prop :=
  M.Allows π ∧ ∀ s, q γ v (π s) = M.T γ v s

/-- `v` solves the Bellman optimality equation `v = T v`. -/
abbrev Solves (γ : K) (v : Fin n → K) : Prop := ∀ s, v s = M.T γ v s

end MDP

/-! ## First properties -/

variable {γ : K} {a : Action K n} {u v : Fin n → K} {M : MDP K n} {s : Fin n}

theorem Valid.live_nonneg (ha : Valid a) : ∀ o ∈ a, 0 ≤ o.live := by
  grind [Outcome.live]

/-- Rows of the transition matrix sum to at most 1. -/
theorem expect_one_le (ha : Valid a) : expect a (fun _ => 1) ≤ 1 := by
  refine Std.le_trans ?_ ha.2
  have nonneg := ha.1
  clear ha
  induction a with
  | nil => grind [expect, wsum]
  | cons o a ih =>
    have := ih (by grind)
    have := nonneg o (by simp)
    grind [expect, wsum, Outcome.live]

theorem expect_add : expect a (fun s => u s + v s) = expect a u + expect a v := wsum_add

theorem expect_mul (c : K) : expect a (fun s => c * v s) = c * expect a v := wsum_mul c

theorem expect_const (c : K) : expect a (fun _ => c) = c * expect a (fun _ => 1) := wsum_const c

theorem expect_sub : expect a (fun s => u s - v s) = expect a u - expect a v := by
  induction a <;> grind [expect, wsum]

theorem expect_neg : expect a (fun s => -v s) = -expect a v := by
  induction a <;> grind [expect, wsum]

theorem expect_mono (ha : Valid a) (h : ∀ s, u s ≤ v s) : expect a u ≤ expect a v :=
  wsum_le ha.live_nonneg fun o _ _ => h o.next

theorem expect_const_le (ha : Valid a) {c : K} (hc : 0 ≤ c) : expect a (fun _ => c) ≤ c := by
  have := mul_le_mul hc (expect_one_le ha)
  rw [expect_const]
  grind

/-- **Monotonicity** of an action value, and so of the Bellman operator of any policy. -/
theorem q_mono (hγ : 0 ≤ γ) (ha : Valid a) (h : ∀ s, u s ≤ v s) : q γ u a ≤ q γ v a := by
  have := mul_le_mul hγ (expect_mono ha h)
  grind [q]

/-- Raising `v` by at most `c` raises an action value by at most `γ c`. -/
theorem q_shift (hγ : 0 ≤ γ) (ha : Valid a) {c : K} (hc : 0 ≤ c) (h : ∀ s, u s ≤ v s + c) :
    q γ u a ≤ q γ v a + γ * c := by
  have raised := q_mono hγ ha h
  have := mul_le_mul hγ (expect_const_le ha hc)
  simp only [q, expect_add] at *
  grind

theorem MDP.choice_valid (h : a ∈ M.choices s) : Valid a := by
  unfold MDP.choices at h
  split at h
  · grind [wsum]
  · exact M.valid s a h

theorem MDP.Allows.valid {π : Policy K n} (h : M.Allows π) (s : Fin n) : Valid (π s) :=
  M.choice_valid (h s)

theorem greedy_allowed (M : MDP K n) (γ : K) (v : Fin n → K) : M.Allows (M.greedy γ v) := by
  intro s
  have : M.choices s ≠ [] := by grind [MDP.choices]
  unfold MDP.greedy
  split
  · contradiction
  · next h => exact h ▸ argmax_mem ..

theorem greedy_isGreedy (M : MDP K n) (γ : K) (v : Fin n → K) : M.IsGreedy γ v (M.greedy γ v) :=
  ⟨greedy_allowed M γ v, fun _ => rfl⟩

theorem le_T (γ : K) (v : Fin n → K) (h : a ∈ M.choices s) : q γ v a ≤ M.T γ v s := by
  unfold MDP.T MDP.greedy
  split
  · grind
  · next eq => exact le_argmax _ _ _ a (eq ▸ h)

/-- A terminal state is worth 0. -/
theorem T_terminal (h : M.actions s = []) : M.T γ v s = 0 := by
  simp only [MDP.T, MDP.greedy, MDP.choices, h, argmax, q, reward, expect, wsum]
  grind

/-- **Monotonicity** of the optimality operator. -/
theorem T_mono (hγ : 0 ≤ γ) (h : ∀ s, u s ≤ v s) (s : Fin n) : M.T γ u s ≤ M.T γ v s :=
  have allowed := greedy_allowed M γ u
  Std.le_trans (q_mono hγ (allowed.valid s) h) (le_T γ v (allowed s))

end Refdp

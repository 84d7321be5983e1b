import Refdp.Model

/-!
# The value of a policy, and policy improvement

One hypothesis, `Ends γ π`, covers both classic settings. Discounting acts as a chance `1 - γ` of
ending at each step, so below `γ = 1` every policy ends (`ends_of_discounted`). At `γ = 1` it says
that the episode can end from every state; the policy is then called proper.

Everything follows from a maximum principle. No limit is taken, so the rationals will do.
-/

namespace Refdp
variable {K : Type} [OrderedField K] {n : Nat} {γ : K} {π π' : Policy K n} {u v v' : Fin n → K}

/-- From this state, some path of positive probability under `π` ends the episode. -/
inductive CanEnd (γ : K) (π : Policy K n) : Fin n → Prop
  | now {s} : γ * expect (π s) (fun _ => 1) < 1 → CanEnd γ π s
  | later {s} (o) : o ∈ π s → 0 < o.live → CanEnd γ π o.next → CanEnd γ π s

/-- `γ` is a discount, `π` holds probabilities, and the episode can end from every state. -/
structure Ends (γ : K) (π : Policy K n) : Prop where
  nonneg : 0 ≤ γ
  le_one : γ ≤ 1
  valid : ∀ s, Valid (π s)
  canEnd : ∀ s, CanEnd γ π s

/-- Below `γ = 1`, every policy ends. -/
theorem ends_of_discounted (h₀ : 0 ≤ γ) (h₁ : γ < 1) (valid : ∀ s, Valid (π s)) : Ends γ π :=
  ⟨h₀, Std.le_of_lt h₁, valid, fun s => .now <| by
    have := mul_le_mul h₀ (expect_one_le (valid s))
    grind⟩

/-- **Maximum principle.** If `d ≤ γ P d` wherever `d` is positive, it is positive nowhere. -/
theorem maximum_principle (ends : Ends γ π) {d : Fin n → K}
    (h : ∀ s, 0 < d s → d s ≤ γ * expect (π s) d) (s : Fin n) : d s ≤ 0 := by
  obtain ⟨top, max⟩ := exists_max d s
  -- A positive maximum would have to hold all along a path to the end, where it cannot.
  suffices below : 0 < d top → ∀ t, CanEnd γ π t → d t < d top by
    have := fun pos => below pos top (ends.canEnd top)
    grind
  intro pos t path
  induction path with
  | @now t leak =>
    have mean := mul_le_mul ends.nonneg (expect_mono (ends.valid t) max)
    rw [expect_const (d top)] at mean
    have := mul_lt_mul pos leak
    have := h t
    grind
  | @later t o mem live _ ih =>
    have : expect (π t) d < expect (π t) fun _ => d top :=
      wsum_lt (ends.valid t).live_nonneg (fun o => max o.next) mem live ih
    have := expect_const_le (ends.valid t) (Std.le_of_lt pos)
    have := h t
    by_cases positive : 0 ≤ expect (π t) d
    · have := mul_le_mul positive ends.le_one
      grind
    · have := mul_le_mul ends.nonneg (show expect (π t) d ≤ 0 by grind)
      grind

/-- **Comparison lemma.** If `u ≤ T_π u` and `T_π v ≤ v`, then `u ≤ v`. -/
theorem comparison (ends : Ends γ π) (hu : ∀ s, u s ≤ q γ u (π s)) (hv : ∀ s, q γ v (π s) ≤ v s)
    (s : Fin n) : u s ≤ v s := by
  have := maximum_principle ends (d := fun s => u s - v s) (fun s _ => by
    have := hu s
    have := hv s
    simp only [q, expect_sub] at *
    grind) s
  grind

/-- The Bellman equation of a policy has at most one solution. -/
theorem value_unique (ends : Ends γ π) (hu : IsValue γ π u) (hv : IsValue γ π v) : u = v :=
  funext fun s => Std.le_antisymm
    (comparison ends (fun s => Std.le_of_eq (hu s)) (fun s => Std.le_of_eq (hv s).symm) s)
    (comparison ends (fun s => Std.le_of_eq (hv s)) (fun s => Std.le_of_eq (hu s).symm) s)

/-- Gaussian elimination: `v = f + γ P v` can be solved on any list of states, with any values
`fixed` outside it. States join one at a time, and the maximum principle keeps each pivot from 0. -/
theorem solvable_on (ends : Ends γ π) (states : List (Fin n)) (f fixed : Fin n → K) :
    ∃ v : Fin n → K, ∀ s, v s = if s ∈ states then f s + γ * expect (π s) v else fixed s := by
  induction states generalizing f fixed with
  | nil => exact ⟨fixed, by simp⟩
  | cons t states ih =>
    obtain ⟨v, hv⟩ := ih f fixed
    by_cases old : t ∈ states
    · exact ⟨v, fun s => by have := hv s; grind⟩
    -- Adding a multiple of `h` changes the value at `t` and keeps the equations solved so far.
    obtain ⟨h, hh⟩ := ih (fun _ => 0) (fun s => if s = t then 1 else 0)
    have pivot : h t - γ * expect (π t) h ≠ 0 := fun zero => by
      have := maximum_principle ends (d := h) (fun s _ => by have := hh s; grind) t
      have := hh t
      grind
    obtain ⟨c, hc⟩ : ∃ c, c * (h t - γ * expect (π t) h) = f t + γ * expect (π t) v - v t :=
      ⟨_, Lean.Grind.Field.div_mul_cancel pivot⟩
    refine ⟨fun s => v s + c * h s, fun s => ?_⟩
    have := hv s
    have := hh s
    simp only [expect_add, expect_mul]
    clear hv hh ih
    grind

/-- `v = f + γ P v` has a solution for every `f`. -/
theorem solvable (ends : Ends γ π) (f : Fin n → K) :
    ∃ v : Fin n → K, ∀ s, v s = f s + γ * expect (π s) v := by
  simpa using solvable_on ends (List.finRange n) f f

/-- The Bellman equation of a policy has a solution. -/
theorem value_exists (ends : Ends γ π) : ∃ v, IsValue γ π v :=
  solvable ends fun s => reward (π s)

/-- **Policy improvement theorem.** Let `v` be the value of the old policy. If one step of `π'`
followed by `v` is nowhere worse than `v`, then `π'` is nowhere worse: `v ≤ T_π' v ≤ v'`.
Nothing more is asked of `v`, so the old policy may be of any kind. -/
theorem policy_improvement (ends : Ends γ π') (hv' : IsValue γ π' v')
    (better : ∀ s, v s ≤ q γ v (π' s)) (s : Fin n) : v s ≤ v' s :=
  comparison ends better (fun s => Std.le_of_eq (hv' s).symm) s

/-- **Strict policy improvement.** Where the one step is strictly better, so is the new value. -/
theorem policy_improvement_strict (ends : Ends γ π') (hv' : IsValue γ π' v')
    (better : ∀ s, v s ≤ q γ v (π' s)) {s : Fin n} (strict : v s < q γ v (π' s)) : v s < v' s := by
  have := q_mono ends.nonneg (ends.valid s) (policy_improvement ends hv' better)
  have := hv' s
  grind

end Refdp

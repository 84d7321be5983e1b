import Refdp.Returns

/-!
# Bounds at `γ = 1` when policies need not end

Here `v = T v` can have many solutions, and values can be infinite. The optimal value is defined as
the limit of the discounted `v*` as `γ` rises to 1. With `x = γ / (1 - γ)`, a discounted value has
the series

    γ v = x * gain + bias + tie / x + …

Put that in Bellman's inequality and compare coefficients, the largest first: this gives the nested
optimality conditions `Expansion.Bounds`, which do not mention `γ`. Any three vectors that meet them
bound the discounted values near `γ = 1`, and the total reward of every strategy.
-/

namespace Refdp

/-- A value at `γ = 1`. -/
inductive Value (K : Type)
  | minusInf
  | finite (x : K)
  | plusInf
deriving DecidableEq

/-- The first three coefficients of a discounted value near `γ = 1`. -/
structure Expansion (K : Type) (n : Nat) where
  gain : Fin n → K
  bias : Fin n → K
  tie : Fin n → K

variable {K : Type} [OrderedField K] {n : Nat} {M : MDP K n} {π : Policy K n} {e : Expansion K n}
  {s : Fin n} {c : Value K} {y : K}

def Value.neg : Value K → Value K
  | .minusInf => .plusInf
  | .finite x => .finite (-x)
  | .plusInf => .minusInf

/-- `c < y`. -/
def Value.Below : Value K → K → Prop
  | .minusInf, _ => True
  | .finite x, y => x < y
  | .plusInf, _ => False

/-- `c > y`. -/
def Value.Above : Value K → K → Prop
  | .minusInf, _ => False
  | .finite x, y => y < x
  | .plusInf, _ => True

/-- The first of the three that is not 0, if any, is negative. -/
abbrev LexNonpos (a b c : K) : Prop := a < 0 ∨ a = 0 ∧ (b < 0 ∨ b = 0 ∧ c ≤ 0)

/-- In state `s`, earning `r` and moving as `a` does is no better than `e` promises. -/
abbrev Expansion.Bounds (e : Expansion K n) (s : Fin n) (r : K) (a : Action K n) : Prop :=
  LexNonpos (expect a e.gain - e.gain s) (r + expect a e.bias - e.gain s - e.bias s)
    (expect a e.tie - e.bias s - e.tie s)

/-- In state `s`, the limit of `e` is at most `c`. -/
abbrev Expansion.AtMost (e : Expansion K n) (s : Fin n) (c : Value K) : Prop :=
  match c with
  | .minusInf => e.gain s < 0
  | .finite x => e.gain s = 0 ∧ e.bias s ≤ x
  | .plusInf => True

theorem Expansion.AtMost.below (h : e.AtMost s c) (hy : c.Below y) :
    e.gain s < 0 ∨ e.gain s = 0 ∧ e.bias s < y := by
  cases c <;> grind [Value.Below]

theorem LexNonpos.large {a b c : K} (h : LexNonpos a b c) :
    Large fun x => (a * x + b) * x + c ≤ 0 := by
  by_cases leading : a < 0 ∨ a = 0 ∧ b < 0
  · exact (Large.quadratic leading c).mono (by grind)
  · obtain ⟨rfl, rfl, _⟩ : a = 0 ∧ b = 0 ∧ c ≤ 0 := by grind
    exact ⟨0, by grind⟩

/-! ## The limit of discounted values -/

/-- `P γ` holds for all `γ < 1` close enough to 1. -/
def NearOne (P : K → Prop) : Prop := ∃ γ₀ < 1, ∀ γ, γ₀ ≤ γ → γ < 1 → P γ

theorem NearOne.mono {P Q : K → Prop} (h : NearOne P) (imp : ∀ γ, P γ → Q γ) : NearOne Q :=
  h.imp fun _ h => ⟨h.1, fun γ low high => imp γ (h.2 γ low high)⟩

/-- `γ` is near 1 when `x = γ / (1 - γ)` is large. -/
theorem Large.nearOne {P : K → Prop} (h : Large P) :
    NearOne fun γ : K => 0 ≤ γ ∧ γ < 1 ∧ ∃ x, 0 < x ∧ γ * (1 + x) = x ∧ P x := by
  obtain ⟨b, hb⟩ := h.and (Large.ge 1)
  have b_pos := (hb b (Std.le_refl _)).2
  obtain ⟨δ, δ_pos, hδ⟩ : ∃ δ, 0 < δ ∧ δ * (1 + b) = 1 := ⟨_, inv_pos (a := 1 + b) (by grind), by grind⟩
  refine ⟨1 - δ, by grind, fun γ low high => ?_⟩
  obtain ⟨x, hx⟩ : ∃ x, x * (1 - γ) = γ := ⟨_, Lean.Grind.Field.div_mul_cancel (by grind)⟩
  have large : b ≤ x := Std.not_lt.1 fun small => by
    have := mul_lt_mul (c := 1 - γ) (by grind) small
    have := mul_le_mul (c := 1 + b) (by grind) low
    grind
  have := mul_le_mul (Std.le_of_lt δ_pos) b_pos
  exact ⟨by grind, high, x, by grind, by grind, (hb x large).1⟩

/-- The series, cut after three terms. Adding `c ≥ -tie` to the last makes up for the rest. -/
def Expansion.series (e : Expansion K n) (c x : K) (s : Fin n) : K :=
  (1 + x⁻¹) * (x * e.gain s + e.bias s + x⁻¹ * (e.tie s + c))

/-- For large `x`, the series satisfies Bellman's inequality. -/
theorem Expansion.Bounds.series {r c : K} {a : Action K n} (h : e.Bounds s r a) (valid : Valid a)
    (hc : 0 ≤ c) (floor : -c ≤ e.tie s) : Large fun x => ∀ γ, 0 < x → γ * (1 + x) = x →
      r + γ * expect a (e.series c x) ≤ e.series c x s :=
  h.large.mono fun x poly γ pos hγ => by
    have inverse : x⁻¹ * x = 1 := by grind
    have t_nonneg := Std.le_of_lt (inv_pos pos)
    unfold Expansion.series
    simp only [expect_mul, expect_add]
    generalize x⁻¹ = t at *
    have cancel (z) : γ * ((1 + t) * z) = z := by clear h poly; grind
    have expand (A B D : K) : t * ((A * x + B) * x + D) = A * x + B + t * D := by clear h poly; grind
    have first := mul_le_mul t_nonneg poly
    have := mul_le_mul t_nonneg (expect_const_le valid hc)
    have := mul_nonneg t_nonneg (mul_nonneg t_nonneg (show 0 ≤ e.tie s + c by grind))
    have split (g b w : K) : (1 + t) * (x * g + b + t * w)
        = x * g + g + b + t * b + t * w + t * (t * w) := by clear h poly; grind
    rw [expand] at first
    rw [cancel, split]
    clear h poly cancel expand split hγ inverse valid
    grind

/-- For large `x`, the series is below anything that its limit is below. -/
theorem Expansion.AtMost.series (h : e.AtMost s c) (hy : c.Below y) (shift : K) :
    Large fun x => 0 < x → e.series shift x s < y := by
  have leading := h.below hy
  refine ((Large.quadratic (a := e.gain s) (b := e.gain s + e.bias s - y) (by grind)
    (e.bias s + e.tie s + shift)).horner (e.tie s + shift)).mono fun x cubic pos => ?_
  have : x * (x * (e.series shift x s - y)) = ((e.gain s * x + (e.gain s + e.bias s - y)) * x
      + (e.bias s + e.tie s + shift)) * x + (e.tie s + shift) := by
    have inverse : x⁻¹ * x = 1 := by grind
    unfold Expansion.series
    generalize x⁻¹ = t at *
    clear leading h cubic
    grind
  rw [← this] at cubic
  clear this leading h
  refine Std.not_le.1 fun high => ?_
  have := mul_nonneg (Std.le_of_lt pos)
    (mul_nonneg (Std.le_of_lt pos) (show 0 ≤ e.series shift x s - y by grind))
  grind

/-- **Upper bound near `γ = 1`.** Let `e` bound every action. Then any `u ≤ T u`, such as `v*` or
the value of a policy, is in the end below anything that the limit of `e` is below. -/
theorem discounted_upper (bounds : ∀ s, ∀ a ∈ M.choices s, e.Bounds s (reward a) a)
    (h : e.AtMost s c) (hy : c.Below y) :
    NearOne fun γ => ∀ u : Fin n → K, (∀ t, u t ≤ M.T γ u t) → u s < y := by
  obtain ⟨shift, pos, floor⟩ := exists_bound e.tie
  have steps := Large.forall_fin fun t => Large.forall_mem fun a ha =>
    (bounds t a ha).series (M.choice_valid ha) (by grind) (floor t).1
  refine (steps.and (h.series hy shift)).nearOne.mono
    fun γ ⟨h₀, h₁, x, pos, hγ, step, below⟩ u hu => ?_
  exact Std.lt_of_le_of_lt (T_comparison (allEnd_of_discounted M h₀ h₁) hu
    (fun t => step t _ (greedy_allowed M γ _ t) γ pos hγ) s) (below pos)

/-- **Lower bound near `γ = 1`.** The mirror image: `e` bounds the costs of one policy. -/
theorem discounted_lower (valid : ∀ s, Valid (π s)) (bounds : ∀ s, e.Bounds s (-reward (π s)) (π s))
    (h : e.AtMost s c.neg) (hy : c.Above y) :
    NearOne fun γ => ∀ u : Fin n → K, (∀ t, q γ u (π t) ≤ u t) → y < u s := by
  obtain ⟨shift, pos, floor⟩ := exists_bound e.tie
  have steps := Large.forall_fin fun t => (bounds t).series (valid t) (by grind) (floor t).1
  have mirror : c.neg.Below (-y) := by cases c <;> grind [Value.neg, Value.Above, Value.Below]
  refine (steps.and (h.series mirror shift)).nearOne.mono
    fun γ ⟨h₀, h₁, x, pos, hγ, step, below⟩ u hu => ?_
  have under := comparison (u := fun t => -e.series shift x t) (ends_of_discounted h₀ h₁ valid)
    (fun t => by
      have := step t γ pos hγ
      simp only [q, expect_neg]
      clear bounds steps step h hγ
      grind) hu s
  have := below pos
  clear bounds steps step h hγ
  grind

/-! ## The total reward of any strategy

A strategy can beat `v*` over any fixed horizon, by taking a reward whose cost falls after it.
It cannot do so on average over the horizons, so the proof bounds the sum of the returns.
-/

/-- The sum of the undiscounted returns of `1, …, N` steps. -/
def summedReturns (σ : Strategy K n) : Nat → History K n → Fin n → K
  | 0, _, _ => 0
  | N + 1, h, s => summedReturns σ N h s + returns 1 σ (N + 1) h s

/-- The first reward counts in each of the returns. -/
theorem summedReturns_succ (σ : Strategy K n) (N : Nat) (h : History K n) (s : Fin n) :
    summedReturns σ (N + 1) h s = mean (σ h s) fun a => ((N : K) + 1) * reward a +
      wsum Outcome.live a fun o => summedReturns σ N ((s, a, o) :: h) o.next := by
  induction N with
  | zero =>
    simp only [summedReturns, returns, Lean.Grind.Semiring.natCast_zero,
      Lean.Grind.AddCommMonoid.zero_add, Lean.Grind.Semiring.one_mul]
  | succ N ih =>
    rw [summedReturns, ih, returns, mean, mean, mean, ← wsum_add]
    congr 1
    funext x
    simp only [summedReturns, wsum_add, Lean.Grind.Semiring.natCast_succ]
    clear ih
    grind

/-- The bound on the sum of `x` returns, up to a constant. -/
def Expansion.summed (e : Expansion K n) (x : K) (s : Fin n) : K :=
  x * (x + 1) / 2 * e.gain s + (x + 1) * e.bias s + e.tie s

theorem summedReturns_le (arch : Archimedean K) {σ : Strategy K n} (allowed : M.AllowsStrategy σ)
    (bounds : ∀ s, ∀ a ∈ M.choices s, e.Bounds s (reward a) a) :
    ∃ (N₀ : Nat) (c : K), ∀ k h s, summedReturns σ (N₀ + k) h s ≤ e.summed (N₀ + k : Nat) s + c := by
  let Holds (N : Nat) (c : K) := 0 ≤ c ∧ ∀ h s, summedReturns σ N h s ≤ e.summed N s + c
  let excess (x : K) (s) (a) := (x + 1) * reward a + expect a (e.summed x) - e.summed (x + 1) s
  have step {N c d} (holds : Holds N c) (hd : 0 ≤ d)
      (small : ∀ s, ∀ a ∈ M.choices s, excess N s a ≤ d) : Holds (N + 1) (c + d) := by
    refine ⟨by have := holds.1; clear bounds; grind, fun h s => ?_⟩
    rw [summedReturns_succ, Lean.Grind.Semiring.natCast_succ]
    refine mean_le (allowed h s) fun a ha => ?_
    have valid := M.choice_valid ha
    have later : (wsum Outcome.live a fun o => summedReturns σ N ((s, a, o) :: h) o.next)
        ≤ expect a fun t => e.summed N t + c := wsum_le valid.live_nonneg fun o _ _ => holds.2 _ _
    have := expect_const_le valid holds.1
    have now := small s a ha
    simp only [expect_add, excess] at later now
    clear bounds holds small
    grind
  -- For each number of steps some constant will do.
  have start (N : Nat) : ∃ c, Holds N c := by
    induction N with
    | zero =>
      obtain ⟨c, pos, hc⟩ := exists_bound (e.summed (0 : Nat))
      clear bounds step
      exact ⟨c, by grind, fun h s => by have := hc s; grind [summedReturns]⟩
    | succ N ih =>
      obtain ⟨c, holds⟩ := ih
      obtain ⟨d, hd, small⟩ := ((Large.ge 0).and (Large.forall_fin fun s =>
        Large.forall_mem (l := M.choices s) fun a _ => Large.ge (excess N s a))).witness
      exact ⟨_, step holds hd small⟩
  -- From some number of steps on, the constant need not grow.
  have late : Large fun x => ∀ s, ∀ a ∈ M.choices s, excess x s a ≤ 0 :=
    Large.forall_fin fun s => Large.forall_mem fun a ha => by
      have lex := bounds s a ha
      have eq (x) : excess x s a = (x + 1) * x / 2 * (expect a e.gain - e.gain s)
          + (x + 1) * (reward a + expect a e.bias - e.gain s - e.bias s)
          + (expect a e.tie - e.bias s - e.tie s) := by
        unfold excess Expansion.summed
        simp only [expect_add, expect_mul]
        clear bounds step start lex
        grind
      simp only [eq]
      unfold Expansion.Bounds at lex
      clear bounds step start eq
      generalize expect a e.gain - e.gain s = A, expect a e.tie - e.bias s - e.tie s = D,
        reward a + expect a e.bias - e.gain s - e.bias s = B at *
      exact (LexNonpos.large (a := A) (b := A + 2 * B) (c := 2 * (B + D)) (by grind)).mono (by grind)
  obtain ⟨N₀, late⟩ := late.nat arch
  obtain ⟨c, holds⟩ := start N₀
  refine ⟨N₀, c, fun k => And.right (a := 0 ≤ c) ?_⟩
  induction k with
  | zero => exact holds
  | succ k ih =>
    have := step (N := N₀ + k) ih (Std.le_refl 0) (late _ (by omega))
    rwa [Lean.Grind.Semiring.add_zero] at this

/-- **Upper bound on total reward.** Let `e` bound every action, with a limit below `y`. Then under
any strategy the expected total reward of `N` steps is below `y` for infinitely many `N`. So if the
totals converge, their limit is at most that of `e`. -/
theorem total_upper (arch : Archimedean K) {σ : Strategy K n} (allowed : M.AllowsStrategy σ)
    (bounds : ∀ s, ∀ a ∈ M.choices s, e.Bounds s (reward a) a) (h : e.AtMost s c) (hy : c.Below y)
    (N₁ : Nat) : ∃ N, N₁ ≤ N ∧ returns 1 σ N [] s < y := by
  refine Classical.byContradiction fun never => ?_
  obtain ⟨N₀, d, upper⟩ := summedReturns_le arch allowed bounds
  have leading := h.below hy
  clear bounds h
  -- Otherwise the sum would grow by `y` a step, and overtake its bound.
  obtain ⟨b, lower⟩ : ∃ b, ∀ k, b + (N₁ + k : Nat) * y ≤ summedReturns σ (N₁ + k) [] s := by
    refine ⟨summedReturns σ N₁ [] s - N₁ * y, fun k => ?_⟩
    clear upper leading
    induction k with
    | zero => simp only [Nat.add_zero]; grind
    | succ k ih =>
      have : ¬ returns 1 σ (N₁ + k + 1) [] s < y := fun low => never ⟨_, by omega, low⟩
      rw [← Nat.add_assoc, summedReturns, Lean.Grind.Semiring.natCast_succ]
      generalize ((N₁ + k : Nat) : K) = x at *
      grind
  obtain ⟨N₂, late⟩ := (Large.quadratic (a := e.gain s) (b := e.gain s + 2 * (e.bias s - y))
    (by grind) (2 * (e.bias s + e.tie s + d - b))).nat arch
  have high := upper (N₁ + N₂) [] s
  have low := lower (N₀ + N₂)
  have gap := late (N₀ + (N₁ + N₂)) (by omega)
  rw [Nat.add_left_comm] at low
  generalize ((N₀ + (N₁ + N₂) : Nat) : K) = x at high low gap
  clear upper lower late never leading
  grind [Expansion.summed]

end Refdp

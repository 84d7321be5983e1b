import Refdp.Optimality

/-!
# Contraction, error bounds and value iteration

Throughout, `0 ≤ γ < 1` and `star` is `v*`, the solution of `v = T v`.
`Within ε u v` is `‖u - v‖∞ ≤ ε`, and `k.repeat f v` applies `f` to `v` `k` times.
-/

namespace Refdp
variable {K : Type} [OrderedField K] {n : Nat} {γ ε : K} {M : MDP K n} {π : Policy K n}
  {u v star : Fin n → K}

theorem Within.nonneg (h : Within ε u v) (s : Fin n) : 0 ≤ ε := by
  have := h s
  grind

theorem T_shift (h₀ : 0 ≤ γ) (hε : 0 ≤ ε) (h : ∀ s, u s ≤ v s + ε) (s : Fin n) :
    M.T γ u s ≤ M.T γ v s + γ * ε := by
  have allowed := greedy_allowed M γ u
  have : M.T γ u s ≤ _ := q_shift h₀ (allowed.valid s) hε h
  have := le_T γ v (allowed s)
  grind

/-- **Contraction** for a policy: `‖T_π u - T_π v‖ ≤ γ ‖u - v‖`. -/
theorem backup_contraction (h₀ : 0 ≤ γ) (valid : ∀ s, Valid (π s)) (h : Within ε u v) :
    Within (γ * ε) (backup γ π u) (backup γ π v) := fun s =>
  ⟨q_shift h₀ (valid s) (h.nonneg s) fun t => (h t).1,
   q_shift h₀ (valid s) (h.nonneg s) fun t => (h t).2⟩

/-- **Contraction**: `‖T u - T v‖ ≤ γ ‖u - v‖`. -/
theorem T_contraction (h₀ : 0 ≤ γ) (h : Within ε u v) : Within (γ * ε) (M.T γ u) (M.T γ v) :=
  fun s => ⟨T_shift h₀ (h.nonneg s) (fun t => (h t).1) s,
            T_shift h₀ (h.nonneg s) (fun t => (h t).2) s⟩

/-- A contraction's fixed point lies within `ε / (1 - γ)` of any point that it moves by `ε`. -/
theorem near_fixed_point {F : (Fin n → K) → Fin n → K} (h₁ : γ < 1)
    (contracts : ∀ d, Within d v star → Within (γ * d) (F v) (F star))
    (fixed : ∀ s, star s = F star s) (residual : Within ε (F v) v) :
    Within (ε / (1 - γ)) v star := by
  intro s
  -- The distance `d` is attained at some state, where `d ≤ ε + γ d`.
  obtain ⟨top, max⟩ := exists_max (fun t => if v t ≤ star t then star t - v t else v t - star t) s
  generalize hd : (if v top ≤ star top then star top - v top else v top - star top) = d at max
  have within : Within d v star := fun t => by have := max t; grind
  have key : (1 - γ) * d ≤ ε := by
    have := contracts d within top
    have := fixed top
    have := residual top
    clear max within contracts fixed residual
    grind
  have : d ≤ ε / (1 - γ) := by
    rw [Lean.Grind.Field.div_eq_mul_inv,
      Lean.Grind.Field.IsOrdered.le_mul_inv_iff_mul_le _ _ (by grind)]
    grind
  have := within s
  generalize ε / (1 - γ) = bound at *
  grind

/-- **Residual bound.** If `‖T v - v‖ ≤ ε`, then `‖v - v*‖ ≤ ε / (1 - γ)`. -/
theorem residual_bound (h₀ : 0 ≤ γ) (h₁ : γ < 1) (hstar : M.Solves γ star)
    (residual : Within ε (M.T γ v) v) : Within (ε / (1 - γ)) v star :=
  near_fixed_point h₁ (fun _ => T_contraction h₀) hstar residual

/-- The residual bound for policy evaluation. -/
theorem evaluation_residual_bound (h₀ : 0 ≤ γ) (h₁ : γ < 1) (valid : ∀ s, Valid (π s))
    (hu : IsValue γ π u) (residual : Within ε (backup γ π v) v) : Within (ε / (1 - γ)) v u :=
  near_fixed_point h₁ (fun _ => backup_contraction h₀ valid) hu residual

theorem sweep_closer (h₀ : 0 ≤ γ) (hstar : M.Solves γ star) (h : Within ε v star) :
    Within (γ * ε) (M.T γ v) star := fun s => hstar s ▸ T_contraction h₀ h s

/-- **Stopping rule.** After a sweep that changed no value by more than `ε`, the error is at most
`γ ε / (1 - γ)`. -/
theorem stopping_rule (h₀ : 0 ≤ γ) (h₁ : γ < 1) (hstar : M.Solves γ star)
    (residual : Within ε (M.T γ v) v) : Within (γ * (ε / (1 - γ))) (M.T γ v) star :=
  sweep_closer h₀ hstar (residual_bound h₀ h₁ hstar residual)

/-- **Loss of a greedy policy.** If `‖T v - v‖ ≤ ε`, a policy greedy for `v` loses at most
`2 γ ε / (1 - γ)`. -/
theorem greedy_loss (h₀ : 0 ≤ γ) (h₁ : γ < 1) (hstar : M.Solves γ star)
    (residual : Within ε (M.T γ v) v) (greedy : M.IsGreedy γ v π) (hu : IsValue γ π u) (s : Fin n) :
    star s ≤ u s + 2 * (γ * (ε / (1 - γ))) := by
  -- Both `v*` and `u` are close to `T v`, which is also `T_π v`.
  have same : backup γ π v = M.T γ v := funext greedy.2
  have near := evaluation_residual_bound h₀ h₁ greedy.1.valid hu (same ▸ residual)
  have close := (backup_contraction h₀ greedy.1.valid near s).1
  rw [same, backup, ← hu s] at close
  have far := (stopping_rule h₀ h₁ hstar residual s).2
  generalize γ * (ε / (1 - γ)) = bound at close far
  grind

/-- **Rate of value iteration.** Each sweep shrinks the error by the factor `γ`. -/
theorem value_iteration_rate (h₀ : 0 ≤ γ) (hstar : M.Solves γ star) (h : Within ε v star)
    (k : Nat) : Within (γ ^ k * ε) (k.repeat (M.T γ) v) star := by
  induction k with
  | zero => rwa [show γ ^ 0 * ε = ε by grind]
  | succ k ih =>
    rw [show γ ^ (k + 1) * ε = γ * (γ ^ k * ε) by grind]
    exact sweep_closer h₀ hstar ih

/-- The rate in terms of the first residual, which can be computed without knowing `v*`. -/
theorem value_iteration_bound (h₀ : 0 ≤ γ) (h₁ : γ < 1) (hstar : M.Solves γ star)
    (residual : Within ε (M.T γ v) v) (k : Nat) :
    Within (γ ^ k * (ε / (1 - γ))) (k.repeat (M.T γ) v) star :=
  value_iteration_rate h₀ hstar (residual_bound h₀ h₁ hstar residual) k

/-- **Value iteration converges** to `v*` from any start, in an Archimedean field. -/
theorem value_iteration_converges (arch : Archimedean K) (h₀ : 0 ≤ γ) (h₁ : γ < 1)
    (hstar : M.Solves γ star) (v : Fin n → K) (hε : 0 < ε) :
    ∃ k₀ : Nat, ∀ k, k₀ ≤ k → Within ε (k.repeat (M.T γ) v) star := by
  obtain ⟨c, -, hc⟩ := exists_bound fun s => v s - star s
  have start : Within c v star := fun s => by have := hc s; grind
  refine (geometric_tends_to_zero arch h₀ h₁ hε c).imp fun k₀ small k hk s => ?_
  have := value_iteration_rate h₀ hstar start k s
  have := small k hk
  grind

/-- Back up the states of `order` one at a time, each from the newest values. -/
def MDP.inPlace (M : MDP K n) (γ : K) (v : Fin n → K) : List (Fin n) → Fin n → K
  | [] => v
  | t :: order => M.inPlace γ (fun s => if s = t then M.T γ v t else v s) order

/-- **Asynchronous value iteration.** Backups in place, in any order and with any repeats, shrink
the error by `γ` once every state has had one. -/
theorem asynchronous_rate (h₀ : 0 ≤ γ) (h₁ : γ ≤ 1) (hstar : M.Solves γ star)
    (h : Within ε v star) {order : List (Fin n)} (covers : ∀ s, s ∈ order) :
    Within (γ * ε) (M.inPlace γ v order) star := by
  -- Every state stays within `ε`, and those with no backup still to come are within `γ ε`.
  have done : ∀ s, s ∉ order → v s ≤ star s + γ * ε ∧ star s ≤ v s + γ * ε :=
    fun s absent => absurd (covers s) absent
  clear covers
  induction order generalizing v with
  | nil => exact fun s => done s (by simp)
  | cons t order ih =>
    have := sweep_closer h₀ hstar h t
    have := mul_le_mul (h.nonneg t) h₁
    apply ih
    · intro s; have := h s; clear ih done; grind
    · intro s _; have := done s; clear ih done; grind

end Refdp

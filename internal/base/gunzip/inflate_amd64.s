#include "go_asm.h"
#include "textflag.h"

#define BUFFER AX
#define HELD BX // Only its low byte counts, so a whole entry can be subtracted from it.
#define ENTRY DX
#define IN SI
#define OUT DI
#define LAST_IN R8
#define LAST_OUT R9
#define DST R10
#define LENGTHS R11
#define DISTANCES R12
#define END R13
#define FROM R14

// One turn refills twice, and each refill reads eight bytes and takes up to seven.
#define INPUT_SLACK 24

// After REFILL all 64 bits of the buffer are input, though HELD counts only whole bytes. So after a turn, which takes at most 48,
// the next entry can be looked up before the next refill.
#define REFILL \
	SHLXQ HELD, (IN), CX \
	ORQ   CX, BUFFER     \
	MOVL  HELD, CX       \
	NOTL  CX             \
	ANDL  $56, CX        \
	SHRL  $3, CX         \
	ADDQ  CX, IN         \
	ORL   $56, HELD

#define LOOK_UP(table, bits) \
	MOVL BUFFER, CX            \
	ANDL $((1<<bits)-1), CX    \
	MOVL (table)(CX*4), ENTRY

#define CONSUME \
	SHRXQ ENTRY, BUFFER, BUFFER \
	SUBL  ENTRY, HELD

// LITERALS writes the entry's one or two.
#define LITERALS \
	CONSUME               \
	RORXL $16, ENTRY, R15 \
	MOVW  R15, (OUT)      \
	SHRL  $8, ENTRY       \
	ANDL  $3, ENTRY       \
	ADDQ  ENTRY, OUT      \
	LOOK_UP(LENGTHS, const_lengthBits)

// FOLLOW takes the entry to its subtable, and leaves in R15 the buffer without the bits that led there.
#define FOLLOW(table, bits) \
	MOVQ  BUFFER, R15              \
	SHRQ  $bits, R15               \
	RORXL $8, ENTRY, CX            \
	ANDL  $15, CX                  \
	BZHIL CX, R15, CX              \
	SHRL  $16, ENTRY               \
	ADDL  ENTRY, CX                \
	ANDL  $(const_tableSize-1), CX \
	MOVL  (table)(CX*4), ENTRY

// VALUE adds extraOf to the entry's bits from the given one up, and consumes the entry.
#define VALUE(to, from) \
	BZHIQ ENTRY, BUFFER, to \
	CONSUME                 \
	RORXL $8, ENTRY, CX     \
	ANDL  $15, CX           \
	SHRXQ CX, to, to        \
	SHRL  $from, ENTRY      \
	ADDQ  ENTRY, to

// func decodeMost(f *inflater) bool
TEXT ·decodeMost(SB), NOSPLIT, $0-9
	MOVQ f+0(FP), CX
	MOVQ inflater_src(CX), IN
	MOVQ inflater_src+8(CX), LAST_IN
	LEAQ -INPUT_SLACK(IN)(LAST_IN*1), LAST_IN
	ADDQ inflater_in(CX), IN
	MOVQ inflater_dst(CX), DST
	MOVQ inflater_dst+8(CX), LAST_OUT
	LEAQ -const_slack(DST)(LAST_OUT*1), LAST_OUT
	MOVQ inflater_out(CX), OUT
	ADDQ DST, OUT
	MOVQ inflater_buffer(CX), BUFFER
	MOVQ inflater_held(CX), HELD
	LEAQ inflater_lengths(CX), LENGTHS
	LEAQ inflater_distances(CX), DISTANCES

	CMPQ IN, LAST_IN
	JGT  done
	REFILL
	LOOK_UP(LENGTHS, const_lengthBits)

turn:
	CMPQ  IN, LAST_IN
	JGT   done
	CMPQ  OUT, LAST_OUT
	JGT   done
	REFILL
	TESTL $const_isLiteral, ENTRY
	JZ    length
	LITERALS
	TESTL $const_isLiteral, ENTRY
	JZ    refilledLength
	LITERALS
	TESTL $const_isLiteral, ENTRY
	JZ    refilledLength
	LITERALS
	TESTL $const_isLiteral, ENTRY
	JZ    refilledLength
	LITERALS
	JMP   turn

refilledLength:
	REFILL

length:
	TESTL $(const_isSubtable|const_isStop), ENTRY
	JNZ   longLength

distance:
	RORXL $16, ENTRY, R15
	MOVB  R15, (OUT)
	BTL   $const_afterLiteral, ENTRY
	ADCQ  $0, OUT
	VALUE(END, 24)
	LEAQ  const_minLength(OUT)(END*1), END
	LOOK_UP(DISTANCES, const_distanceBits)
	TESTL $(const_isSubtable|const_isStop), ENTRY
	JNZ   longDistance

match:
	VALUE(R15, 16)
	LOOK_UP(LENGTHS, const_lengthBits)
	MOVQ OUT, FROM
	SUBQ R15, FROM
	CMPQ FROM, DST
	JLT  corrupt
	CMPQ R15, $16
	JLT  near

far:
	MOVOU (FROM), X0
	MOVOU X0, (OUT)
	MOVOU 16(FROM), X0
	MOVOU X0, 16(OUT)
	ADDQ  $32, FROM
	ADDQ  $32, OUT
	CMPQ  OUT, END
	JLT   far
	MOVQ  END, OUT
	JMP   turn

near:
	CMPQ R15, $8
	JLT  bytes

words:
	MOVQ (FROM), CX
	MOVQ CX, (OUT)
	MOVQ 8(FROM), CX
	MOVQ CX, 8(OUT)
	ADDQ $16, FROM
	ADDQ $16, OUT
	CMPQ OUT, END
	JLT  words
	MOVQ END, OUT
	JMP  turn

bytes:
	MOVBLZX (FROM), CX
	MOVB    CX, (OUT)
	INCQ    FROM
	INCQ    OUT
	CMPQ    OUT, END
	JLT     bytes
	JMP     turn

longLength:
	// Nothing of a stop is consumed, since decodeSymbols deals with it.
	TESTL $const_isSubtable, ENTRY
	JZ    done
	FOLLOW(LENGTHS, const_lengthBits)
	TESTL $const_isStop, ENTRY
	JNZ   done
	MOVQ  R15, BUFFER
	SUBL  $const_lengthBits, HELD
	TESTL $const_isLiteral, ENTRY
	JZ    distance
	LITERALS
	JMP   turn

longDistance:
	TESTL $const_isSubtable, ENTRY
	JZ    corrupt
	FOLLOW(DISTANCES, const_distanceBits)
	MOVQ  R15, BUFFER
	SUBL  $const_distanceBits, HELD
	TESTL $const_isStop, ENTRY
	JZ    match

corrupt:
	MOVB $0, ret+8(FP)
	RET

done:
	MOVQ    f+0(FP), CX
	SUBQ    inflater_src(CX), IN
	MOVQ    IN, inflater_in(CX)
	SUBQ    DST, OUT
	MOVQ    OUT, inflater_out(CX)
	MOVQ    BUFFER, inflater_buffer(CX)
	MOVBQZX HELD, HELD
	MOVQ    HELD, inflater_held(CX)
	MOVB    $1, ret+8(FP)
	RET
